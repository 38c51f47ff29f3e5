package render

import (
	"fmt"
	"slices"
	"strings"
)

const (
	indent = "  "
	gutter = "  "
	// narrowest keeps wrapping sane in a window that is too small to be of use anyway.
	narrowest = 20
)

// Page collects lines, none wider than the terminal.
type Page struct {
	columns int
	lines   []string
}

// NewPage returns an empty page. With 0 columns, no line is wrapped.
func NewPage(columns int) *Page {
	if columns <= 0 {
		columns = 1 << 30
	}
	return &Page{columns: max(columns, narrowest)}
}

// Lines returns what has been added.
func (p *Page) Lines() []string { return p.lines }

// String returns the lines, each ended by a newline.
func (p *Page) String() string {
	if len(p.lines) == 0 {
		return ""
	}
	return strings.Join(p.lines, "\n") + "\n"
}

// Break ends a section.
func (p *Page) Break() {
	if len(p.lines) > 0 && p.lines[len(p.lines)-1] != "" {
		p.lines = append(p.lines, "")
	}
}

// Squeeze drops the empty lines and, if there are still more than the rows, puts a notice in place of the last ones.
func (p *Page) Squeeze(rows int, notice string) {
	p.lines = slices.DeleteFunc(p.lines, func(line string) bool { return line == "" })
	if len(p.lines) > rows {
		p.lines = append(p.lines[:max(rows-1, 0)], notice)
	}
}

// Heading starts a section.
func (p *Page) Heading(format string, args ...any) {
	p.Break()
	p.Text(0, format, args...)
}

// Text adds a paragraph at a depth of indentation, wrapped at spaces.
func (p *Page) Text(depth int, format string, args ...any) {
	text := Clean(fmt.Sprintf(format, args...))
	margin := strings.Repeat(indent, depth)
	for {
		line, rest := cut(text, p.columns-len(margin))
		if space := strings.LastIndexByte(line, ' '); rest != "" && rest[0] != ' ' && space > 0 {
			line, rest = text[:space], text[space:]
		}
		p.lines = append(p.lines, strings.TrimRight(margin+line, " "))
		if text = strings.TrimLeft(rest, " "); text == "" {
			return
		}
		margin = strings.Repeat(indent, depth+1)
	}
}

// Column describes one column of a table.
type Column struct {
	Title string
	// Right aligns the cells to the right. Such cells hold numbers, and are not shortened to make room.
	Right bool
}

// Table adds aligned rows, under the titles if there are any. A column whose cells are all empty is left out, and the
// widest columns of text are shortened until the table fits.
func (p *Page) Table(columns []Column, rows [][]string) {
	widths := p.columnWidths(columns, rows)
	titles := make([]string, len(columns))
	for i, column := range columns {
		titles[i] = column.Title
	}
	if strings.Join(titles, "") != "" {
		rows = slices.Concat([][]string{titles}, rows)
	}
	for _, row := range rows {
		var cells []string
		for i, cell := range row {
			if widths[i] == 0 {
				continue
			}
			cell = Shorten(cell, widths[i])
			padding := strings.Repeat(" ", max(0, widths[i]-Width(cell)))
			if columns[i].Right {
				cells = append(cells, padding+cell)
			} else {
				cells = append(cells, cell+padding)
			}
		}
		p.lines = append(p.lines, Shorten(strings.TrimRight(strings.Join(cells, gutter), " "), p.columns))
	}
}

func (p *Page) columnWidths(columns []Column, rows [][]string) []int {
	const leastText = 8
	widths := make([]int, len(columns))
	total := -len(gutter)
	for i, column := range columns {
		for _, row := range rows {
			widths[i] = max(widths[i], Width(Clean(row[i])))
		}
		if widths[i] > 0 {
			widths[i] = max(widths[i], Width(column.Title))
			total += widths[i] + len(gutter)
		}
	}
	for ; total > p.columns; total-- {
		widest := -1
		for i, column := range columns {
			if !column.Right && widths[i] > leastText && (widest < 0 || widths[i] > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			break
		}
		widths[widest]--
	}
	return widths
}

// Redraw returns what paints clean lines over the screen in place, without flicker, and at most as many as the rows.
func Redraw(text string, rows int) string {
	const home, eraseLine, eraseBelow = "\x1b[H", "\x1b[2K", "\x1b[J"
	page := Page{lines: strings.Split(strings.TrimSuffix(text, "\n"), "\n")}
	if len(page.lines) > rows {
		page.Squeeze(rows, "…")
	}
	return home + eraseLine + strings.Join(page.lines, "\n"+eraseLine) + "\n" + eraseBelow
}
