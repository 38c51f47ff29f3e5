package quantity

import (
	"errors"
	"math"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
)

func TestParse(t *testing.T) {
	for _, tc := range []struct {
		notation *Notation
		text     string
		want     float64
		err      error
	}{
		{Kubernetes, "512m", 0.512, nil},
		{CommandLine, "512m", 0, ErrUnit},
		{Bytes, "512m", 512e6, nil},
		{Cores, "460m", 0.46, nil},
		{Seconds, "512m", 512 * 60, nil},
		{Count, "512m", 0, ErrUnit},
		{Kubernetes, "2GB", 0, ErrUnit},
		{Kubernetes, "1e999999999999", 0, ErrRange},
		{CommandLine, "1.1 GB", 1_100_000_000, nil},
		{CommandLine, "1e3KiB", 1_024_000, nil},
		{CommandLine, "16gi", 0, ErrUnit},
		{CommandLine, "+1", 0, ErrSyntax},
		{CommandLine, "1e308Pi", 0, ErrRange},
		{Bytes, "16 gIb", 16 << 30, nil},
		{Bytes, "NaN", 0, ErrSyntax},
		{Seconds, "1.5 Hours", 5400, nil},
	} {
		if got, err := tc.notation.Parse(tc.text); got != tc.want || !errors.Is(err, tc.err) {
			t.Errorf("%q = %v, %v; want %v, %v", tc.text, got, err, tc.want, tc.err)
		}
	}
}

func TestKubernetesAgreesWithItsOwnLibrary(t *testing.T) {
	suffixes := []string{"", "n", "u", "m", "k", "K", "M", "G", "T", "P", "E", "Ki", "ki", "Mi", "Gi", "Ti", "Pi", "Ei",
		"GB", "g", " Gi", " ", "e3", "E3", "e-2", "e+2", "e", "e3Ki", "e1.5", "i"}
	for _, number := range []string{"0", "1", "+2", "-3", "007", "1.", ".5", "1.1", "4.35", "1,5", "1.2.3", "--1"} {
		for _, suffix := range suffixes {
			text := number + suffix
			got, err := Kubernetes.Parse(text)
			theirs, theirErr := resource.ParseQuantity(text)
			want, _ := strconv.ParseFloat(theirs.AsDec().String(), 64)
			// The library rounds up to a whole billionth.
			if (err == nil) != (theirErr == nil) || got != want && (suffix != "n" || math.Abs(got-want) >= 1e-9) {
				t.Errorf("%q = %v, %v; Kubernetes reads %v, %v", text, got, err, want, theirErr)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"500m", "2Gi", "1e9", "1.5", "2GB", "1e999999999", "-3k", ".5Ei", "1E"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, notation := range []*Notation{Kubernetes, CommandLine, Bytes, Cores, Seconds, Count} {
			if n, _ := notation.Parse(text); math.IsNaN(n) || math.IsInf(n, 0) || n < 0 && text[0] != '-' {
				t.Fatalf("%q = %v", text, n)
			}
		}
	})
}
