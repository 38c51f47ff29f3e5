package tree

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// syntaxError gives the line, the cause and, where it can guess, the fix. Of the two parsers, the one that got further is right.
func syntaxError(olderErr, newerErr error, data []byte) *Error {
	line, message := 0, strings.TrimPrefix(olderErr.Error(), "yaml: ")
	if place, cause, found := strings.Cut(message, ": "); found && strings.HasPrefix(place, "line ") {
		line, _ = strconv.Atoi(strings.TrimPrefix(place, "line "))
		message = cause
	}
	if exact := locate(newerErr, data); exact != nil && exact.Line >= line {
		line, message = exact.Line, exact.Message
	}
	lines := bytes.Split(bytes.TrimRight(data, "\r\n"), []byte("\n"))
	line = max(line, 1)
	switch {
	case strings.Contains(message, "max depth"):
		return tooDeep(line)
	case line > len(lines), strings.Contains(message, "end of stream"):
		message += "; the file ends too early, and may be cut off"
	default:
		message += hint(lines[max(line-2, 0):line])
	}
	return &Error{min(line, len(lines)), "not valid YAML or JSON: " + message}
}

func locate(err error, data []byte) *Error {
	cause, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return nil
	}
	line, message := cause.Mark.Line, cause.Message
	if line == 0 {
		line = bytes.Count(data[:min(max(cause.Mark.Index, 0), len(data))], []byte("\n")) + 1
	}
	if cause.ContextMsg != "" && cause.ContextMark.Line != line {
		message += fmt.Sprintf(" %s that begins on line %d", cause.ContextMsg, cause.ContextMark.Line)
	}
	return &Error{line, message}
}

// hint looks for what editors and web pages leave in a file. The parser may notice it a line late.
func hint(lines [][]byte) string {
	for _, line := range lines {
		switch text := string(bytes.TrimLeft(line, " ")); {
		case strings.HasPrefix(text, "\t"):
			return "; indent with spaces, not tabs"
		case strings.HasPrefix(text, "```"):
			return "; remove the lines of backticks"
		case strings.HasPrefix(text, "//"):
			return "; a comment begins with #"
		case strings.Contains(text, "\u00a0"):
			return "; this line or the one before has a no-break space, which looks like a space: type it again"
		}
	}
	return ""
}
