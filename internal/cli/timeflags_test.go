package cli

import (
	"testing"
	"time"
)

func TestTimesAreReadAsPeopleWriteThem(t *testing.T) {
	now := time.Date(2030, time.March, 8, 9, 30, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"7d": "2030-03-01T09:30:00Z", "1h30m": "2030-03-08T08:00:00Z", "-2h": "2030-03-08T07:30:00Z", "2 days ago": "2030-03-06T09:30:00Z",
		"now": "2030-03-08T09:30:00Z", "03:00": "2030-03-08T03:00:00Z", "23:15:30": "2030-03-07T23:15:30Z", "03:00+02:00": "2030-03-08T01:00:00Z",
		"2030-03-01": "2030-03-01T00:00:00Z", "2030-03-01 03:00:05 UTC": "2030-03-01T03:00:05Z", "2030-03-01T03:00+01:00": "2030-03-01T02:00:00Z",
		"2030-03-01T03:00:00.25Z": "2030-03-01T03:00:00.25Z", "1900000000": "2030-03-17T17:46:40Z",
		"": "", "7": "", "soon": "", "25:00": "", "2030-13-01": "", "NaN": "", "9999999d": "",
	} {
		at, err := parseMoment(text, now)
		if got := at.UTC().Format(time.RFC3339Nano); err == nil && got != want || err != nil && want != "" {
			t.Errorf("%q is %s, %v; want %q", text, got, err, want)
		}
	}
}
