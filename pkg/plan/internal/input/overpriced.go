package input

const (
	// TrustedFrom is the availability below which no node is bought just to save money.
	TrustedFrom = 0.5
	// overpricedFrom is how many times the price of its type's cheapest offering an idle node may cost.
	overpricedFrom = 1.5
)

// findOverpriced finds each type's dearest spare host, if a much cheaper one can be had or is on its way. Otherwise a
// large node that was bought for one job would stay for good, as one of its type's min_workers. While work waits, any
// node may be needed.
func (w *World) findOverpriced() {
	if len(w.Shapes) > 0 {
		return
	}
	coming := map[*Offering]bool{}
	for _, h := range w.Hosts {
		switch t := h.Type; {
		case t == nil || t.Min == 0 || len(t.Offerings) == 1 || !h.IsRoom || h.Offering.GroupSize > 1:
		case h.Pending():
			coming[h.Offering] = true
		case h.Spare() && (t.Overpriced == nil || w.Price(h) > w.Price(t.Overpriced)):
			t.Overpriced = h
		}
	}
	for _, t := range w.Types {
		if t.Overpriced == nil {
			continue
		}
		cheaper := false
		for _, o := range t.Offerings {
			onSale := o.Availability >= TrustedFrom && w.OfferingSlots[o.Index] > 0 && !o.IsCappedSpot()
			cheaper = cheaper || (onSale || coming[o]) && overpricedFrom*o.Price < w.Price(t.Overpriced)
		}
		if !cheaper {
			t.Overpriced = nil
		}
	}
}
