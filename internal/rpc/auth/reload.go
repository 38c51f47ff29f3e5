package auth

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

const (
	maxCredentialFileSize = 1 << 20
	reloadEvery           = 5 * time.Second
)

// reloading is a value read from files that may be replaced while we run, as rotated secrets are.
type reloading[T any] struct {
	load func() (T, error)

	mu     sync.Mutex
	value  T
	loaded time.Time
}

func newReloading[T any](load func() (T, error)) (*reloading[T], error) {
	value, err := load()
	if err != nil {
		return nil, err
	}
	return &reloading[T]{load: load, value: value, loaded: time.Now()}, nil
}

// get returns the last value that could be read. The error is that of a reload that failed just now.
func (r *reloading[T]) get() (T, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.loaded) < reloadEvery {
		return r.value, nil
	}
	r.loaded = time.Now()
	value, err := r.load()
	if err == nil {
		r.value = value
	}
	return r.value, err
}

func readCredentialFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxCredentialFileSize+1))
	if len(data) > maxCredentialFileSize {
		return nil, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return data, err
}
