package process

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tickscale/tickscale/internal/wait"
)

// The files of a worker's folder. But for the log, each is written once.
const (
	specFile      = "spec.json"
	aliveFile     = "alive"     // locked for as long as `ray start` runs
	pidFile       = "pid"       // written by the worker itself, or as 0 to keep it from ever starting
	logFile       = "log"       // what `ray start` prints
	readyFile     = "ready"     // Ray is up, and the next worker may start
	failureFile   = "failure"   // why it never got that far
	stopFile      = "stop"      // its processes are to be ended
	dismissedFile = "dismissed" // Terminate has named it
)

// keepEnded is how long an ended worker's log, and with it the memory of its key, is kept.
const keepEnded = 24 * time.Hour

var safeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$`)

// directory has a folder for each worker under live/, and later under ended/. It is changed only under its lock.
type directory string

func (d directory) path(names ...string) string {
	return filepath.Join(append([]string{string(d)}, names...)...)
}

func (d directory) lock(ctx context.Context) (unlock func(), err error) {
	for _, sub := range []string{"live", "ended"} {
		if err := os.MkdirAll(d.path(sub), 0o700); err != nil {
			return nil, err
		}
	}
	for {
		f, err := tryLock(d.path("lock"), unix.LOCK_EX)
		if err == nil {
			return func() { release(f) }, nil
		} else if !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, err
		}
		if !wait.For(ctx, 10*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
}

func tryLock(path string, how int) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), how|unix.LOCK_NB); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// release unlocks before it closes: a child between fork and exec may share the file.
func release(f *os.File) {
	_ = unix.Flock(int(f.Fd()), unix.LOCK_UN) // closing releases it too, only later
	f.Close()
}

func (d directory) worker(id string) folder { return folder(d.path("live", id)) }

func (d directory) ended(id string) bool {
	_, err := os.Stat(d.path("ended", id))
	return err == nil
}

// create makes a worker's folder appear whole.
func (d directory) create(id string, s spec) error {
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	draft := d.path("draft")
	if err := os.MkdirAll(draft, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(draft, specFile), data, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, string(d.worker(id)))
}

func (d directory) retire(w folder) error {
	if err := os.Rename(string(w), d.path("ended", w.id())); err != nil {
		return err
	}
	entries, err := os.ReadDir(d.path("ended"))
	for _, entry := range entries {
		if old := folder(d.path("ended", entry.Name())); old.age(stopFile) > keepEnded {
			err = errors.Join(err, os.RemoveAll(string(old)))
		}
	}
	return err
}

// worker is a folder whose spec has been read.
type worker struct {
	folder
	spec
}

// workers returns the live workers, oldest first, and apart from them those whose spec is damaged.
func (d directory) workers() (workers []worker, broken []folder, err error) {
	entries, err := os.ReadDir(d.path("live"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, nil, err
	}
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		w := d.worker(entry.Name())
		switch s, err := w.spec(); {
		case err == nil:
			workers = append(workers, worker{w, s})
		case errors.Is(err, errDamaged):
			broken = append(broken, w)
		case !errors.Is(err, os.ErrNotExist):
			return nil, nil, err
		}
	}
	slices.SortFunc(workers, func(a, b worker) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.folder, b.folder)) })
	return workers, broken, nil
}

// folder is the path of one worker's files.
type folder string

var errDamaged = errors.New("the worker's record is damaged")

func (w folder) id() string              { return filepath.Base(string(w)) }
func (w folder) path(name string) string { return filepath.Join(string(w), name) }

func (w folder) spec() (spec, error) {
	var s spec
	data, err := os.ReadFile(w.path(specFile))
	if err == nil && (json.Unmarshal(data, &s) != nil || s.Token == "") {
		err = errDamaged
	}
	return s, err
}

func (w folder) has(name string) bool {
	_, err := os.Stat(w.path(name))
	return err == nil
}

func (w folder) read(name string) (content string, ok bool) {
	data, err := os.ReadFile(w.path(name))
	return string(data), err == nil
}

// age is zero for a file that is missing.
func (w folder) age(name string) time.Duration {
	info, err := os.Stat(w.path(name))
	if err != nil {
		return 0
	}
	return time.Since(info.ModTime())
}

// mark writes a file unless it exists.
func (w folder) mark(name, content string) error {
	f, err := os.OpenFile(w.path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = f.WriteString(content)
	return errors.Join(err, f.Close())
}

// pid is also the id of the worker's session. It is 0 until the worker has written it.
func (w folder) pid() int {
	content, _ := w.read(pidFile)
	pid, _ := strconv.Atoi(strings.TrimSpace(content))
	return pid
}

// held says whether one of the worker's processes still holds its lock. Unlike a process id, the lock cannot be
// mistaken for another process's. If the lock cannot be tested, held is true.
func (w folder) held() bool {
	f, err := tryLock(w.path(aliveFile), unix.LOCK_SH)
	if err == nil {
		release(f)
	}
	return err != nil
}
