package app

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
)

// task runs until its context ends, and then returns nil.
type task = func(ctx context.Context) error

// runInLayers runs all tasks at once. It stops them a layer at a time, the last layer first.
func runInLayers(ctx context.Context, layers ...[]task) error {
	if len(layers) == 0 {
		<-ctx.Done()
		return nil
	}
	above, stopAbove := context.WithCancel(ctx)
	defer stopAbove()
	own, stopOwn := context.WithCancel(context.WithoutCancel(ctx))
	var group errgroup.Group
	for _, run := range layers[0] {
		group.Go(func() error {
			err := run(own)
			if err != nil {
				stopAbove()
			}
			return err
		})
	}
	err := runInLayers(above, layers[1:]...)
	stopOwn()
	return errors.Join(group.Wait(), err)
}
