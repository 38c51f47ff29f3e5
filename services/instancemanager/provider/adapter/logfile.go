package adapter

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	maxLogBytes = 16 << 20
	// maxLineBytes bounds what is held back. A longer line is left out, since cutting it could split a secret.
	maxLineBytes = 64 << 10
	// The end of a log is quoted in a message, of which the ledger keeps 2,000 bytes.
	quotedLines, quotedLineBytes = 6, 200
	keepLogs                     = 7 * 24 * time.Hour
)

// noise is a terminal's control sequences, and what ssh and an interactive shell say with every command.
var noise = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]|^(Shared c|C)onnection to \S+ closed\.$|^Warning: Permanently added .*|^logout$`)

// logFile writes output to a file a line at a time, without its secrets, and remembers the end.
type logFile struct {
	path string
	hide func(string) string

	mu      sync.Mutex
	file    *os.File
	size    int
	partial []byte
	tooLong bool
	last    []string
}

// openLog adds to the log at a path, so that it also has an id's earlier set-ups.
func openLog(path string, hide func(string) string) (*logFile, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	l := &logFile{path: path, hide: hide, file: file}
	if info, err := file.Stat(); err == nil {
		l.size = int(info.Size())
	}
	return l, nil
}

// Write never fails: a log is not worth a machine.
func (l *logFile) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for rest := data; len(rest) > 0; {
		end := bytes.IndexAny(rest, "\r\n")
		if end < 0 {
			l.hold(rest)
			break
		}
		l.hold(rest[:end])
		l.endLine()
		rest = rest[end+1:]
	}
	return len(data), nil
}

func (l *logFile) hold(part []byte) {
	if l.tooLong = l.tooLong || len(l.partial)+len(part) > maxLineBytes; !l.tooLong {
		l.partial = append(l.partial, part...)
	}
}

func (l *logFile) endLine() {
	line := l.hide(strings.TrimSpace(noise.ReplaceAllString(string(l.partial), "")))
	if l.tooLong {
		line = "[a very long line]"
	}
	if l.partial, l.tooLong = l.partial[:0], false; line == "" {
		return
	}
	if l.size += len(line) + 1; l.size > maxLogBytes {
		l.size, _ = len(line)+1, l.file.Truncate(0)
	}
	_, _ = l.file.WriteString(line + "\n")
	l.last = append(l.last[max(0, len(l.last)-quotedLines+1):], strings.ToValidUTF8(line[:min(len(line), quotedLineBytes)], ""))
}

// quote returns the last lines as the end of a message, or "" if there are none.
func (l *logFile) quote() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.endLine(); len(l.last) == 0 {
		return ""
	}
	return ": " + strings.Join(slices.Clone(l.last), " | ") + " (the end of " + l.path + ")"
}

func (l *logFile) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endLine()
	_ = l.file.Close()
}

// removeOldLogs keeps a folder from growing for ever.
func removeOldLogs(dir string) {
	entries, _ := os.ReadDir(dir) // the next call tries again
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keepLogs {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
