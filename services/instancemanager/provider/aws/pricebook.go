package aws

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	priceBookVersion = 1
	maxPrice         = 1e6
)

// priceBook has what AWS last quoted in one Region, by instance type. It is stored, so that a restart needs no answer
// from AWS. Losing it loses nothing that cannot be asked again.
type priceBook struct {
	Version  int                      `json:"version"`
	Region   string                   `json:"region"`
	OnDemand map[string]onDemandQuote `json:"on_demand"`
	Spot     map[string]spotQuote     `json:"spot"`
}

// onDemandQuote has no price if the Pricing API had none.
type onDemandQuote struct {
	Price float64   `json:"price,omitempty"`
	At    time.Time `json:"at"`
}

type spotQuote struct {
	ByZone map[string]float64 `json:"by_zone"`
	At     time.Time          `json:"at"`
}

func isPrice(price float64) bool { return price > 0 && price < maxPrice }

func newPriceBook(region string) *priceBook {
	return &priceBook{Version: priceBookVersion, Region: region, OnDemand: map[string]onDemandQuote{}, Spot: map[string]spotQuote{}}
}

func priceBookPath(dataDir string) string { return filepath.Join(dataDir, "aws", "prices.json") }

// readPriceBook always returns a book. It is empty if the file is missing, of another Region or of no use.
func readPriceBook(path, region string) (*priceBook, error) {
	book := newPriceBook(region)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return book, nil
	} else if err != nil {
		return book, err
	}
	var stored priceBook
	if err := json.Unmarshal(data, &stored); err != nil {
		return book, err
	}
	if stored.Version != priceBookVersion {
		return book, fmt.Errorf("it has version %d, and this tickscale reads version %d", stored.Version, priceBookVersion)
	}
	if stored.Region != region {
		return book, nil
	}
	for name, quote := range stored.OnDemand {
		if quote.Price == 0 || isPrice(quote.Price) {
			book.OnDemand[name] = quote
		}
	}
	for name, quote := range stored.Spot {
		maps.DeleteFunc(quote.ByZone, func(_ string, price float64) bool { return !isPrice(price) })
		book.Spot[name] = quote
	}
	return book, nil
}

// write replaces the file whole or not at all.
func (b *priceBook) write(path string) error {
	data, err := json.Marshal(b)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "prices-*.new")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// in returns the prices in some zones, or in all if none is named. They are sorted, so that their sum never varies.
func (q spotQuote) in(zones []string) (prices []float64) {
	for zone, price := range q.ByZone {
		if len(zones) == 0 || slices.Contains(zones, zone) {
			prices = append(prices, price)
		}
	}
	slices.Sort(prices)
	return prices
}
