package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tickscale/tickscale/internal/quantity"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

var countPattern = regexp.MustCompile(`(?:^|[\s,])[xX×*]\s*([-+.,_\d]*\d[-+.,_\deE]*)$`)

// parseDemand reads a request as a person types it: resources, then label selectors that each begin with @, then a
// count, as in "GPU=1,CPU=8,memory=16Gi @zone=in(a,b) x20".
func parseDemand(text string) (*apiv1.Request, error) {
	request, err := parseRequest(strings.TrimSpace(text))
	if err != nil {
		return nil, fmt.Errorf("%.80q: %w", text, err)
	}
	return request, nil
}

func parseRequest(text string) (*apiv1.Request, error) {
	request := &apiv1.Request{Resources: map[string]float64{}, Selector: map[string]string{}}
	if match := countPattern.FindStringSubmatchIndex(text); match != nil {
		digits := text[match[2]:match[3]]
		count, err := strconv.ParseInt(digits, 10, 64)
		if err != nil || count < 1 {
			return nil, fmt.Errorf("the count %.32q must be a whole number from 1 to %d, in plain digits", digits, int64(resources.MaxCount))
		}
		request.Count, text = &count, text[:match[0]]
	}
	sections := strings.Split(text, "@")
	if list := strings.Trim(sections[0], " \t,"); list != "" {
		for pair := range strings.SplitSeq(list, ",") {
			if err := addPair(request.Resources, pair, parseAmount); err != nil {
				return nil, err
			}
		}
	} else if len(sections) == 1 {
		return nil, errors.New("it names no resource; write, for example, 'GPU=1,CPU=8 x20'")
	}
	for _, pair := range sections[1:] {
		if err := addPair(request.Selector, strings.Trim(pair, " \t,"), parseSelector); err != nil {
			return nil, err
		}
	}
	return request, resources.ValidateRequest(request)
}

func addPair[V any](into map[string]V, pair string, parse func(string) (V, error)) error {
	name, text, ok := strings.Cut(pair, "=")
	name = strings.TrimSpace(name)
	if !ok || name == "" || len(name) > 512 || strings.ContainsAny(name, " \t") || strings.ToValidUTF8(pair, "") != pair {
		return fmt.Errorf("%.32q is not NAME=VALUE; write, for example, 'GPU=1,CPU=8 x20'", strings.TrimSpace(pair))
	}
	if _, again := into[name]; again {
		return fmt.Errorf("%.32q is given twice", name)
	}
	value, err := parse(strings.TrimSpace(text))
	if err != nil {
		return fmt.Errorf("%.32s: %w", name, err)
	}
	into[name] = value
	return nil
}

func parseAmount(text string) (float64, error) {
	amount, err := quantity.CommandLine.Parse(text)
	if errors.Is(err, quantity.ErrRange) {
		return 0, fmt.Errorf("%.32q is out of range", text)
	} else if err != nil {
		return 0, fmt.Errorf("%.32q is not a number such as 8, 0.5 or 16Gi; "+
			"commas go between resources, and a space before the count", text)
	}
	return amount, nil
}

func parseSelector(text string) (string, error) {
	if strings.ContainsAny(text, " \t") && !strings.HasSuffix(text, ")") {
		return "", fmt.Errorf("%.32q is not a selector; resources go before the first @, and the count goes last", text)
	}
	return text, nil
}
