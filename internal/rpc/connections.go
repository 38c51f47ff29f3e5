package rpc

import (
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/time/rate"
)

const (
	// maxConnections is for each port, unless the limit on open files calls for fewer.
	maxConnections = 4096
	// fileShare leaves half of the files to the store, the config and the providers, when two ports are open.
	fileShare = 4
	// quietAfter is how long a connection that has spoken must be silent before a new one may take its place.
	quietAfter = 10 * time.Second
	// maxIdle is how long a connection may stay without a call. Clients connect again by themselves.
	maxIdle = 2 * time.Minute
)

func connectionLimit() int {
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return maxConnections
	}
	return int(max(1, min(files.Cur/fileShare, maxConnections)))
}

// limitedListener holds at most so many connections. It never stops accepting, since those that wait in the
// kernel's queue would keep out the reporter and the probes. A new one takes the place of a silent one, or is closed.
type limitedListener struct {
	net.Listener
	limit      int
	log        *slog.Logger
	complaints rate.Sometimes

	mu   sync.Mutex
	open map[*heldConn]bool
}

func limitConnections(listener net.Listener, limit int, log *slog.Logger) net.Listener {
	return &limitedListener{Listener: listener, limit: limit, log: log, complaints: rate.Sometimes{Interval: time.Minute}, open: map[*heldConn]bool{}}
}

func (l *limitedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		held := &heldConn{Conn: conn, listener: l, opened: time.Now()}
		loser := l.admit(held)
		if loser != nil {
			l.complaints.Do(func() {
				l.log.Warn("too many connections; closing silent ones", "address", l.Addr().String(), "limit", l.limit)
			})
			_ = loser.Close() // it is of no more use, whatever the error
		}
		if loser != held {
			return held, nil
		}
	}
}

// admit returns the connection to close, if the new one is one too many.
func (l *limitedListener) admit(fresh *heldConn) (loser *heldConn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.open) >= l.limit {
		loser = fresh
		earliest := time.Now()
		for conn := range l.open {
			if at := conn.givesWayAt(); !at.After(earliest) {
				loser, earliest = conn, at
			}
		}
	}
	l.open[fresh] = true
	return loser
}

type heldConn struct {
	net.Conn
	listener *limitedListener
	opened   time.Time
	heard    atomic.Bool
	usedAt   atomic.Int64 // as the time since it was opened
}

// givesWayAt is at once for a peer that has sent nothing.
func (c *heldConn) givesWayAt() time.Time {
	if !c.heard.Load() {
		return c.opened
	}
	return c.opened.Add(time.Duration(c.usedAt.Load()) + quietAfter)
}

func (c *heldConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	if n > 0 {
		c.usedAt.Store(int64(time.Since(c.opened)))
		c.heard.Store(true)
	}
	return n, err
}

// Write counts as use, since a watcher only listens.
func (c *heldConn) Write(data []byte) (int, error) {
	c.usedAt.Store(int64(time.Since(c.opened)))
	return c.Conn.Write(data)
}

func (c *heldConn) Close() error {
	c.listener.mu.Lock()
	delete(c.listener.open, c)
	c.listener.mu.Unlock()
	return c.Conn.Close()
}
