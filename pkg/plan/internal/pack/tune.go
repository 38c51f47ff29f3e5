package pack

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

var P = [32]float64{0: 1e-4, 1: 3, 2: 4, 3: 3, 4: 0.3, 5: 0.4, 6: 0.75, 7: 0.15, 8: 0.05, 9: 0.5, 10: 0.15, 11: 400, 12: 6, 13: 16, 14: 4, 15: 8, 16: 0.3, 17: 0.6, 18: 0.4, 20: 1.5e6, 21: 500}
var verbose = os.Getenv("PACKV") != ""

func init() {
	for _, kv := range strings.Fields(os.Getenv("PACKP")) {
		k, v, _ := strings.Cut(kv, "=")
		i, _ := strconv.Atoi(k)
		P[i], _ = strconv.ParseFloat(v, 64)
	}
}

func debug(a ...any) {
	if verbose {
		fmt.Fprintln(os.Stderr, a...)
	}
}
