// Package workload reads timed work from CSV, as people and spreadsheets save it.
//
// Columns are found by their headings. A file is read in full or refused with its name, the line
// and the cause; a value that could mean two things is refused, never guessed.
package workload

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Limits on a file.
const (
	MaxFileSize = 256 << 20
	MaxRows     = 2_000_000
	MaxCount    = 1_000_000_000
	// MaxSpan bounds an arrival and a duration.
	MaxSpan = 10 * 365 * 24 * time.Hour
)

// Workload is the work of one file.
type Workload struct {
	// Start is the time from which arrivals count. It is zero if the file has no dates.
	Start time.Time
	// Jobs are in order of arrival.
	Jobs []Job
	// Ignored holds the headings of the columns that were not read.
	Ignored []string
	// TotalLine is the line of a last row that sums the others and was not read, or 0.
	TotalLine int
}

// Job is one row: identical pieces of work that arrive together.
type Job struct {
	Name              string
	Arrival, Duration time.Duration
	Request           *apiv1.Request
	// Gang, unless UNSPECIFIED, makes the pieces start together or not at all.
	Gang apiv1.Gang_Strategy
	// Service names the service that the pieces are replicas of, if any.
	Service string
	// Restartable says that the pieces may be moved to another node.
	Restartable bool
}

// Load reads a file. A column named after one of the given resources asks for that resource.
func Load(path string, resourceNames []string) (*Workload, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	return Parse(path, data, resourceNames)
}

// Parse is Load for a file's bytes. The name is for messages.
func Parse(name string, data []byte, resourceNames []string) (*Workload, error) {
	w, err := parse(data, resourceNames)
	if located := (lineError{}); errors.As(err, &located) {
		return nil, fmt.Errorf("%s:%d: %w", name, located.line, located.error)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return w, nil
}

type lineError struct {
	line int
	error
}

func parse(data []byte, resourceNames []string) (*Workload, error) {
	t, err := readTable(data)
	if err != nil {
		return nil, err
	}
	columns, ignored, err := readHeader(t.header.cells, resourceNames)
	if err != nil {
		return nil, lineError{t.header.line, err}
	}
	totalLine := t.dropTotal()
	if len(t.rows) == 0 {
		return nil, lineError{t.header.line, errors.New("there is no work below the header")}
	}
	if err := checkNotSerialDates(t, columns); err != nil {
		return nil, lineError{t.rows[0].line, err}
	}
	reader := rowReader{columns: columns, style: styleOf(t, columns)}
	w, arrivals := &Workload{Ignored: ignored, TotalLine: totalLine}, make([]moment, len(t.rows))
	for i, r := range t.rows {
		job, arrival, err := reader.read(r)
		if err == nil && i > 0 && arrival.dated != arrivals[0].dated {
			err = errors.New("some arrivals are dates and some are not")
		}
		if err != nil {
			return nil, lineError{r.line, err}
		}
		w.Jobs, arrivals[i] = append(w.Jobs, job), arrival
	}
	origin := time.Time{}
	if arrivals[0].dated {
		origin = slices.MinFunc(arrivals, func(a, b moment) int { return a.Compare(b.Time) }).Time
		w.Start = origin.UTC()
	}
	for i := range w.Jobs {
		if w.Jobs[i].Arrival = arrivals[i].Sub(origin); w.Jobs[i].Arrival > MaxSpan {
			return nil, lineError{t.rows[i].line, errors.New("it arrives more than 10 years after the first row")}
		}
	}
	slices.SortStableFunc(w.Jobs, func(a, b Job) int { return cmp.Compare(a.Arrival, b.Arrival) })
	return w, nil
}
