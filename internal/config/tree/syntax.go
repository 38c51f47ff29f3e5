package tree

import (
	"bytes"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"
)

const notValid = "not valid YAML or JSON: "

// syntaxError gives the line, the cause and, where it can guess, the fix.
func syntaxError(cause *yaml.LoadError, data []byte) *Error {
	line, message := locate(cause, data)
	lines := bytes.Split(bytes.TrimRight(data, "\r\n"), []byte("\n"))
	switch {
	case strings.Contains(message, "max depth"):
		return tooDeep(line)
	case line > len(lines), strings.Contains(message, "end of stream"):
		message += "; the file ends too early, and may be cut off"
	default:
		message += hint(lines[max(line-2, 0):line])
	}
	return &Error{min(line, len(lines)), notValid + message}
}

func locate(cause *yaml.LoadError, data []byte) (line int, message string) {
	line, message = cause.Mark.Line, cause.Message
	if line == 0 { // a byte that is not text has only its offset
		line = bytes.Count(data[:min(max(cause.Mark.Index, 0), len(data))], []byte("\n")) + 1
	}
	if cause.ContextMsg != "" && cause.ContextMark.Line != line {
		message += fmt.Sprintf(" %s that begins on line %d", cause.ContextMsg, cause.ContextMark.Line)
	}
	return line, message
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
