package workload

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tickscale/tickscale/internal/textfile"
)

// headerWithin is how many lines of titles and notes may stand above the header.
const headerWithin = 100

// table is a file's cells, without the lines that hold no work.
type table struct {
	delimiter rune
	header    row
	rows      []row
}

type row struct {
	line  int
	cells []string
}

func (r row) cell(i int) string {
	if i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

func readTable(data []byte) (*table, error) {
	text, err := decode(data)
	if err != nil {
		return nil, err
	}
	for _, delimiter := range ",;\t|" {
		t, reader := &table{delimiter: delimiter}, csv.NewReader(strings.NewReader(text))
		reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = delimiter, -1, delimiter != '\t'
		if t.findHeader(reader) {
			return t, t.readRows(reader, strings.HasSuffix(text, "\n"))
		}
	}
	return nil, errors.New("found no header with an arrival column; a workload begins with a line such as: arrival,duration,cpu,gpu,count")
}

// decode returns a file as UTF-8 with plain line ends.
func decode(data []byte) (string, error) {
	switch {
	case len(data) > MaxFileSize:
		return "", fmt.Errorf("the file is larger than %d MiB", MaxFileSize>>20)
	case len(bytes.TrimSpace(data)) == 0:
		return "", errors.New("the file is empty")
	case bytes.HasPrefix(data, []byte("PK\x03\x04")), bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0")):
		return "", errors.New("this is a workbook or an archive; save the sheet as CSV")
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		return "", errors.New("this is compressed; unpack it with gunzip")
	}
	text := strings.ToValidUTF8(string(textfile.Decode(data)), lostCharacter)
	if strings.Contains(text[:min(len(text), 2)], "\x00") {
		return "", errors.New("this is not text, or is UTF-16 without a byte order mark; save the sheet as CSV UTF-8")
	}
	plain := strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n", "\ufeff", "", "\u200b", "", "\x1a", "")
	return lostSpace.ReplaceAllString(plain.Replace(text), " $1"), nil
}

// lostCharacter stands for bytes that are not UTF-8, such as an accent in a file saved as Windows-1252.
const lostCharacter = "\ufffd"

// lostSpace matches one where a sheet puts a no-break space: in 1 200, 16 GiB and "Memory (GiB)". Elsewhere it could
// be the ½ of 1½h or the µ of 5µs, so a number that has one is refused.
var lostSpace = regexp.MustCompile(lostCharacter + `(\d{3}|[A-Z(\[])`)

func next(reader *csv.Reader) (row, error) {
	cells, err := reader.Read()
	if err != nil {
		return row{}, err
	}
	for i, cell := range cells {
		cell = strings.TrimFunc(cell, unicode.IsSpace)
		if quoted, ok := strings.CutPrefix(cell, `="`); ok { // how a sheet is told to keep text as it is
			cell = strings.TrimSuffix(quoted, `"`)
		}
		cells[i] = cell
	}
	line, _ := reader.FieldPos(0)
	return row{line, cells}, nil
}

func (t *table) findHeader(reader *csv.Reader) bool {
	for range headerWithin {
		r, err := next(reader)
		if errors.Is(err, io.EOF) {
			break
		}
		named := slices.DeleteFunc(slices.Clone(r.cells), func(cell string) bool { return cell == "" })
		if len(named) > 1 && slices.ContainsFunc(named, func(cell string) bool { return columnOf(cell, nil).role == arrival }) {
			t.header = r
			return true
		}
	}
	return false
}

func (t *table) readRows(reader *csv.Reader, endsWithNewline bool) error {
	filled := func(cell string) bool { return cell != "" }
	width := len(t.header.cells)
	for {
		r, err := next(reader)
		var broken *csv.ParseError
		switch {
		case errors.Is(err, io.EOF):
			if n := len(t.rows); n > 0 && !endsWithNewline && slices.ContainsFunc(t.header.cells[min(len(t.rows[n-1].cells), width):], filled) {
				return lineError{t.rows[n-1].line, errors.New("the file ends in the middle of this row")}
			}
			return nil
		case errors.As(err, &broken):
			return lineError{broken.StartLine, broken.Err}
		case err != nil:
			return err
		case !slices.ContainsFunc(r.cells, filled), slices.Equal(r.cells, t.header.cells), isComment(r):
		case len(r.cells) > width && slices.ContainsFunc(r.cells[width:], filled):
			return lineError{r.line, fmt.Errorf("the row has %d cells and the header %d; put quotes around a cell that holds %q", len(r.cells), width, t.delimiter)}
		case len(t.rows) == MaxRows:
			return lineError{r.line, fmt.Errorf("there are more than %d rows; join identical ones with a count column", MaxRows)}
		default:
			t.rows = append(t.rows, r)
		}
	}
}

// dropTotal removes a last row that a sheet would have as the sum of the others, and returns its line or 0.
func (t *table) dropTotal() int {
	if len(t.rows) == 0 {
		return 0
	}
	last := t.rows[len(t.rows)-1]
	if !slices.Contains([]string{"total", "totals", "grand total", "sum"}, words(last.cells[0])) {
		return 0
	}
	t.rows = t.rows[:len(t.rows)-1]
	return last.line
}

// isComment leaves a row whose name is like "#12", and a sheet's "#REF!", to be read or refused.
func isComment(r row) bool {
	first := r.cells[0]
	return first == "#" || strings.HasPrefix(first, "# ") || strings.HasPrefix(first, "#") && len(r.cells) == 1
}
