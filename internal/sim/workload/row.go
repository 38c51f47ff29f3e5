package workload

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// rowReader turns rows into jobs.
type rowReader struct {
	columns []column
	style   style
}

// draft is a job while its cells are read.
type draft struct {
	Job
	timed           bool // it has a duration
	moments         map[role]moment
	gpuShare        float64
	saysRestartable bool
}

func (r rowReader) read(cells row) (Job, moment, error) {
	d := &draft{
		Job:     Job{Name: fmt.Sprintf("line %d", cells.line), Request: &apiv1.Request{Resources: map[string]float64{}}},
		moments: map[role]moment{},
	}
	for _, c := range r.columns {
		if text := cells.cell(c.index); text != "" && text != "-" {
			if err := r.readCell(d, c, text); err != nil {
				if strings.Contains(text, lostCharacter) {
					err = errors.New("has a character that is not UTF-8; save the sheet as CSV UTF-8")
				}
				return Job{}, moment{}, fmt.Errorf("%s %.60q: %w", c.heading, text, err)
			}
		}
	}
	err := d.finish()
	return d.Job, d.moments[arrival], err
}

func (r rowReader) readCell(d *draft, c column, text string) (err error) {
	switch c.role {
	case name:
		d.Name = fmt.Sprintf("%.200s", text)
	case arrival, began, ended:
		d.moments[c.role], err = r.style.moment(text, c)
	case duration:
		d.timed = true
		d.Duration, err = r.style.span(text, c)
	case count:
		d.Request.Count, err = r.count(text)
	case resource:
		return r.addResource(d, c, text)
	case resourceList:
		return r.addResources(d, text)
	case gpuShare:
		if d.gpuShare, err = r.style.quantity(text, c); err == nil && d.gpuShare > 1 {
			return errors.New("is more than one GPU")
		}
	case label:
		d.require(c.key, text)
	case models:
		d.require(c.key, "in("+strings.ReplaceAll(text, "|", ",")+")")
	case gang:
		d.Gang, err = strategy(text)
	case service:
		d.Service = fmt.Sprintf("%.200s", text)
	case restartable:
		d.saysRestartable = true
		d.Restartable, err = yesOrNo(text)
	}
	return err
}

func (r rowReader) count(text string) (*int64, error) {
	n, err := r.style.quantity(text, column{role: count})
	if err == nil && (n != math.Trunc(n) || n > MaxCount) {
		err = fmt.Errorf("is not a whole number up to %d", MaxCount)
	}
	return new(int64(n)), err
}

func (r rowReader) addResource(d *draft, c column, text string) error {
	amount, err := r.style.quantity(text, c)
	if err != nil || amount == 0 {
		return err
	}
	if _, twice := d.Request.GetResources()[c.key]; twice {
		return fmt.Errorf("%s is given twice", c.key)
	}
	d.Request.Resources[c.key] = amount
	return nil
}

// listItem matches NAME=AMOUNT or NAME: AMOUNT, where the amount may have a unit.
var listItem = regexp.MustCompile(`^([^\s,;=]+?)\s*[=:]\s*(-?[\d.](?:[.,]?\d)*(?:[eE][-+]?\d+)?(?:\s[KMGTkmgt]i?[Bb]?|[A-Za-z]*))(?:[\s,;|]+|$)`)

// addResources reads "CPU=4 GPU=1", with any separator, or the same as JSON.
func (r rowReader) addResources(d *draft, text string) error {
	text = strings.TrimSpace(strings.NewReplacer("{", "", "}", "", `"`, "", "'", "").Replace(text))
	for text != "" {
		item := listItem.FindStringSubmatch(text)
		if item == nil {
			return errors.New("is not a list such as CPU=4 GPU=1 memory=16GiB")
		}
		c := column{role: resource, key: item[1]}
		if usual := known[strings.ToLower(item[1])]; usual.role == resource {
			c.key = usual.key
		}
		if err := r.addResource(d, c, item[2]); err != nil {
			return fmt.Errorf("%s: %w", item[1], err)
		}
		text = text[len(item[0]):]
	}
	return nil
}

func strategy(text string) (apiv1.Gang_Strategy, error) {
	value := apiv1.Gang_Strategy_value[strings.ToUpper(strings.NewReplacer(" ", "_", "-", "_").Replace(text))]
	if value == 0 {
		return 0, errors.New("is not PACK, SPREAD, STRICT_PACK or STRICT_SPREAD")
	}
	return apiv1.Gang_Strategy(value), nil
}

func yesOrNo(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "yes", "y", "true", "1", "x":
		return true, nil
	case "no", "n", "false", "0":
		return false, nil
	}
	return false, errors.New("is not yes or no")
}

func (d *draft) require(label, condition string) {
	if d.Request.Selector == nil {
		d.Request.Selector = map[string]string{}
	}
	d.Request.Selector[label] = condition
}

func (d *draft) finish() error {
	from, arrives := d.moments[arrival]
	if !arrives {
		return errors.New("the arrival is missing")
	}
	if !d.timed {
		if start, started := d.moments[began]; started {
			from = start
		}
		end, ends := d.moments[ended]
		if !ends {
			return errors.New("the duration is missing")
		}
		if d.Duration = end.Sub(from.Time); d.Duration < 0 || d.Duration > MaxSpan {
			return errors.New("the work ends before it begins, or more than 10 years after")
		}
	}
	if d.Service != "" && d.Gang != apiv1.Gang_UNSPECIFIED {
		return errors.New("a service's replicas start one by one, so they cannot be a gang")
	}
	d.Restartable = d.Restartable || d.Service != "" && !d.saysRestartable
	needs := d.Request.GetResources()
	if d.gpuShare > 0 && needs["GPU"] <= 1 {
		needs["GPU"] = d.gpuShare
	}
	if len(needs) == 0 {
		return errors.New("the work needs no resource")
	}
	return resources.ValidateRequest(d.Request)
}
