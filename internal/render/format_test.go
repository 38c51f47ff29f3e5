package render

import (
	"testing"
	"time"
)

func TestFormats(t *testing.T) {
	for _, tc := range []struct{ got, want string }{
		{Duration(-time.Second), "0s"}, {Duration(59600 * time.Millisecond), "1m"}, {Duration(50 * time.Hour), "2d2h"},
		{Seconds(0), "0s"}, {Seconds(2.54), "2.5s"}, {Seconds(90.4), "1m30s"},
		{Money(0), "0.00"}, {Money(0.9), "0.90"}, {Money(0.096), "0.096"}, {Money(0.0104), "0.0104"}, {Money(1234.567), "1234.57"},
		{ExactMoney(2), "2.00"}, {ExactMoney(1.00825001), "1.0083"}, {ExactMoney(100.126), "100.13"},
		{Total(999.999), "1,000.00"}, {Grouped(999), "999"}, {Grouped(1234567), "1,234,567"},
		{Plural(1, "node"), "1 node"}, {Plural(0, "node"), "0 nodes"}, {GroupedPlural(1000, "row"), "1,000 rows"},
		{List([]string{"a", "b"}, 2), "a, b"}, {List([]string{"a", "b", "c"}, 2), "a, b and 1 more"},
		{Number(1e17), "100000000000000000"}, {Number(1e18), "1e+18"},
	} {
		if tc.got != tc.want {
			t.Errorf("got %q, want %q", tc.got, tc.want)
		}
	}
}
