package store_test

import (
	"errors"
	"testing"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/services/statemanager/store"
	"github.com/tickscale/tickscale/services/statemanager/store/storetest"
)

func TestMemoryConforms(t *testing.T) {
	storetest.Run(t, func(*testing.T) storetest.Subject {
		s := store.NewMemory()
		return storetest.Subject{Store: s, Rival: s, Restart: func() store.Store { return s }}
	})
}

func TestDeposedLeaderIsFenced(t *testing.T) {
	for _, silently := range []bool{false, true} {
		s := store.NewMemory()
		old, _ := storetest.Lead(t, s)
		s.Depose(silently)
		storetest.Lead(t, s)
		told := false
		select {
		case <-old.Done():
			told = true
		default:
		}
		if told == silently {
			t.Errorf("silently = %v, but Done closed = %v", silently, told)
		}
		if err := old.Apply(t.Context(), storetest.AsChange(storetest.Sample())); !errors.Is(err, store.ErrTermEnded) {
			t.Errorf("Apply returned %v", err)
		}
		storetest.Equal(t, s.Ledger(), &internalv1.Ledger{})
	}
}
