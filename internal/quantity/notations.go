package quantity

// Kubernetes is the notation of a manifest's resources. Case matters: m is a thousandth, and M a million.
var Kubernetes = &Notation{compact: true, units: map[string]unit{
	"n": decimal(-9), "u": decimal(-6), "m": decimal(-3),
	"k": decimal(3), "M": decimal(6), "G": decimal(9), "T": decimal(12), "P": decimal(15), "E": decimal(18),
	"Ki": times(1 << 10), "Mi": times(1 << 20), "Gi": times(1 << 30),
	"Ti": times(1 << 40), "Pi": times(1 << 50), "Ei": times(1 << 60),
}}

// CommandLine is the notation of a flag, where nothing says whether an amount is memory. It has no m, which could
// be a thousandth or a million.
var CommandLine = &Notation{noPlus: true, units: sizes("B", map[string]int64{
	"k": 1, "K": 1, "M": 2, "G": 3, "T": 4, "P": 5,
}, nil)}

// The notations of a sheet's cells, where the column says what is measured, and so what m means.
var (
	Bytes = &Notation{anyCase: true, units: sizes("b", map[string]int64{"k": 1, "m": 2, "g": 3, "t": 4},
		[]string{"b", "bytes"})}
	Cores   = &Notation{anyCase: true, units: map[string]unit{"cores": times(1), "m": decimal(-3), "milli": decimal(-3)}}
	Seconds = &Notation{anyCase: true, units: map[string]unit{
		"ms": decimal(-3),
		"s":  times(1), "sec": times(1), "secs": times(1), "second": times(1), "seconds": times(1), "utc": times(1),
		"m": times(60), "min": times(60), "mins": times(60), "minute": times(60), "minutes": times(60),
		"h": times(3600), "hr": times(3600), "hrs": times(3600), "hour": times(3600), "hours": times(3600),
		"d": times(86400), "day": times(86400), "days": times(86400),
	}}
	Count = &Notation{}
)

// sizes gives each prefix its four forms: G and GB for a power of 1000, and Gi and GiB for that power of 1024.
// The names in ones are units of one byte.
func sizes(byteSign string, powers map[string]int64, ones []string) map[string]unit {
	units := map[string]unit{}
	for prefix, power := range powers {
		for _, sign := range []string{"", byteSign} {
			units[prefix+sign] = decimal(3 * power)
			units[prefix+"i"+sign] = times(float64(int64(1) << (10 * power)))
		}
	}
	for _, name := range ones {
		units[name] = times(1)
	}
	return units
}
