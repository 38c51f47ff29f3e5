package aws

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// factsLast is how long the answers about instance types, images and subnets are used without asking again.
const factsLast = time.Hour

// callError says which call failed, and what to do if a right is missing.
type callError struct {
	action string
	cause  error
}

func failedCall(action string, err error) *callError { return &callError{action, err} }

func (e *callError) Unwrap() error { return classify(e.cause) }

// denied is true if asking again is of no use until the policy changes.
func (e *callError) denied() bool {
	return hasCode(e.cause, "UnauthorizedOperation") || hasCode(e.cause, "AccessDenied")
}

func (e *callError) Error() string {
	if e.denied() {
		// AWS's own words differ from call to call, and would make each renewal a new warning.
		code, _, _ := strings.Cut(classify(e.cause).Message, ":")
		return fmt.Sprintf(`AWS denies %s (%s): add {"Effect": "Allow", "Action": %[1]q, "Resource": "*"} to the policy of tickscale's role`, e.action, code)
	}
	return fmt.Sprintf("%s failed: %v", e.action, classify(e.cause))
}

// question is one look-up: an IAM action, and what it is about.
type question struct{ action, subject string }

type answer struct {
	value any
	at    time.Time
}

// lookups asks EC2 on behalf of one config. The answers from the config before save calls, and stand in when EC2 fails.
type lookups struct {
	ec2 ec2API
	// began is the time of every answer, so that all the types of a config see the same.
	began        time.Time
	earlier, now map[question]answer
	failed       map[question]*callError
	// stale has the failures for which an earlier answer stood in.
	stale []*callError
}

func newLookups(api ec2API, earlier map[question]answer) *lookups {
	return &lookups{ec2: api, began: time.Now(), earlier: earlier, now: map[question]answer{}, failed: map[question]*callError{}}
}

// ask calls fetch unless an answer is younger than lasts. It fails only if there has never been an answer.
func ask[V any](l *lookups, action string, subject []string, lasts time.Duration, fetch func() (V, error)) (value V, _ *callError) {
	q := question{action, strings.Join(subject, " ")}
	if err := l.failed[q]; err != nil {
		return value, err
	}
	if known, asked := l.now[q]; asked {
		return known.value.(V), nil
	}
	known, had := l.earlier[q]
	if !had || l.began.Sub(known.at) >= lasts {
		switch fresh, err := fetch(); {
		case err == nil:
			known = answer{fresh, l.began}
		case had:
			l.stale = append(l.stale, failedCall(action, err))
		default:
			l.failed[q] = failedCall(action, err)
			return value, l.failed[q]
		}
	}
	l.now[q] = known
	return known.value.(V), nil
}

type pager[Page any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*ec2.Options)) (Page, error)
}

// collect returns the items of every page, or an error.
func collect[Page, Item any](ctx context.Context, pages pager[Page], itemsOf func(Page) []Item) (items []Item, err error) {
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		items = append(items, itemsOf(page)...)
	}
	return items, nil
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
