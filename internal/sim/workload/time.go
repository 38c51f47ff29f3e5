package workload

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// moment is a date and time or, if not dated, a span after the zero time.
type moment struct {
	time.Time
	dated bool
}

// A number of seconds between these is a Unix time, from 2001 to 2286.
const (
	firstUnixTime = 1e9
	lastUnixTime  = 1e10
)

var (
	clockTime   = regexp.MustCompile(`^(?:(\d+)(?: days?,? |-))?(\d+):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?$`)
	spanPart    = regexp.MustCompile(`^([\d.]+) ?([A-Za-z]+) ?`)
	numericDate = regexp.MustCompile(`^(\d{1,2})([/.-])(\d{1,2})[/.-](\d{4}|\d{2})\b(.*)$`)
	dayThenName = regexp.MustCompile(`^(\d{1,2})\.?[ -]([A-Za-z]{3})[a-z]*\.?[ -](\d{4}|\d{2})\b(.*)$`)
	nameThenDay = regexp.MustCompile(`^([A-Za-z]{3})[a-z]*\.? (\d{1,2}),? (\d{4})(.*)$`)
	isoDate     = regexp.MustCompile(`^(\d{4})[/.-](\d{1,2})[/.-](\d{1,2})(.*)$`)
)

var errNoDate = errors.New("is not a date and time such as 2025-03-01 09:30:00")

// ParseSpan reads a length of time such as 90s, 1h30m or 2d.
func ParseSpan(text string) (time.Duration, error) {
	return style{decimalMark: '.'}.span(text, column{role: duration})
}

// ParseDate reads a date such as 2025-03-01, with or without a time of day and a zone.
func ParseDate(text string) (time.Time, error) {
	date, isDate, err := style{}.date(text)
	if !isDate {
		err = errNoDate
	}
	return date, err
}

// span reads a number, 1h30m or 1:30:00.
func (s style) span(text string, c column) (time.Duration, error) {
	seconds, err := s.seconds(text, c)
	if err == nil && seconds > MaxSpan.Seconds() {
		err = errors.New("is more than 10 years")
	}
	return time.Duration(math.Round(seconds * 1e9)), err
}

func (s style) seconds(text string, c column) (total float64, err error) {
	if m := clockTime.FindStringSubmatch(text); m != nil {
		if m[4] == "" && c.role == duration {
			return 0, errors.New("could be hours and minutes, or minutes and seconds; write H:MM:SS")
		}
		for i, unit := range []float64{86400, 3600, 60, 1} {
			value, _ := strconv.ParseFloat(strings.Replace("0"+m[i+1], ",", ".", 1), 64) // the pattern admits only numbers
			total += value * unit
		}
		return total, nil
	}
	if total, err = s.quantity(text, c); !errors.Is(err, errNoNumber) {
		return total, err
	}
	for {
		part := spanPart.FindString(text)
		seconds, err := s.quantity(strings.TrimSpace(part), c)
		if err != nil {
			return 0, errors.New("is not a time such as 90, 1h30m or 1:30:00")
		}
		if total, text = total+seconds, text[len(part):]; text == "" {
			return total, nil
		}
	}
}

func (s style) moment(text string, c column) (moment, error) {
	if date, isDate, err := s.date(text); isDate {
		return moment{date, true}, err
	}
	if seconds, err := s.quantity(text, c); err == nil && seconds >= firstUnixTime && seconds < lastUnixTime {
		return moment{time.UnixMicro(int64(math.Round(seconds * 1e6))), true}, nil
	}
	span, err := s.span(text, c)
	return moment{Time: time.Time{}.Add(span)}, err
}

// A spreadsheet holds a date as a number of days, which from 2000 to 2049 is between these.
const firstSerialDate, lastSerialDate = 36526, 54789

// checkNotSerialDates refuses arrivals that may be dates which have lost their format.
func checkNotSerialDates(t *table, columns []column) error {
	c := columns[slices.IndexFunc(columns, func(c column) bool { return c.role == arrival })]
	if c.unit != "" || slices.ContainsFunc(t.rows, func(r row) bool {
		days, err := strconv.ParseFloat(strings.Replace(r.cell(c.index), ",", ".", 1), 64)
		return err != nil || !(days >= firstSerialDate && days < lastSerialDate)
	}) {
		return nil
	}
	return fmt.Errorf("%s %q: could be seconds or a spreadsheet's date; format the column as dates, or name it arrival_seconds",
		c.heading, t.rows[0].cell(c.index))
}

// noteDate learns the order of day and month from a date that allows only one.
func (s *style) noteDate(text string) {
	if m := numericDate.FindStringSubmatch(text); m != nil {
		first, _ := strconv.Atoi(m[1])
		second, _ := strconv.Atoi(m[3])
		s.dayFirst = s.dayFirst || first > 12 || m[2] == "." && second <= 12
		s.monthFirst = s.monthFirst || second > 12
	}
}

// date reads a date, with or without a time of day. Without a zone it is in UTC.
func (s style) date(text string) (_ time.Time, isDate bool, err error) {
	var year, month, day, clock string
	if m := isoDate.FindStringSubmatch(text); m != nil && !numberWithUnit.MatchString(text) {
		year, month, day, clock = m[1], m[2], m[3], m[4]
	} else if m := dayThenName.FindStringSubmatch(text); m != nil {
		year, month, day, clock = m[3], m[2], m[1], m[4]
	} else if m := nameThenDay.FindStringSubmatch(text); m != nil {
		year, month, day, clock = m[3], m[1], m[2], m[4]
	} else if m := numericDate.FindStringSubmatch(text); m != nil {
		year, month, day, clock = m[4], m[1], m[3], m[5]
		if s.dayFirst == s.monthFirst && strings.TrimLeft(month, "0") != strings.TrimLeft(day, "0") {
			return time.Time{}, true, errors.New("could have the day or the month first; write the year first, as in 2025-03-01 09:30")
		}
		if s.dayFirst {
			month, day = day, month
		}
	} else {
		return time.Time{}, false, nil
	}
	if named, err := time.Parse("Jan", month); err == nil {
		month = strconv.Itoa(int(named.Month()))
	}
	year = "20"[:4-len(year)] + year
	clock = strings.NewReplacer(" ", "", "\u202f", "", "UTC", "Z").Replace(strings.ToUpper(strings.TrimLeft(clock, "T, ")))
	for _, layout := range []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM", ""} {
		for _, zone := range []string{"", "Z07:00", "Z0700", "Z07"} {
			if date, err := time.Parse("2006-1-2_"+layout+zone, fmt.Sprintf("%s-%s-%s_%s", year, month, day, clock)); err == nil {
				return date, true, nil
			}
		}
	}
	return time.Time{}, true, errNoDate
}
