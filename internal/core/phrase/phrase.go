// Package phrase holds the small rules of wording that all of sorsa's messages follow.
package phrase

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Count writes a number with a noun whose plural takes an s.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// AndMore is what follows the first of a list, in place of the others.
func AndMore(others int) string {
	if others <= 0 {
		return ""
	}
	return fmt.Sprintf(" (and %d more)", others)
}

// Clip shortens text to a number of characters, the last of which is then an ellipsis.
func Clip(text string, characters int) string {
	if utf8.RuneCountInString(text) <= characters {
		return text
	}
	return string([]rune(text)[:characters-1]) + "…"
}

// OneLine joins lines, drops what cannot be seen, and cuts to a number of characters.
func OneLine(text string, characters int) string {
	return Clip(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " "), characters)
}

// Escape spells out, as Go would, each character that is unsafe.
func Escape(text string, unsafe func(rune) bool) string {
	var out strings.Builder
	for _, r := range text {
		if unsafe(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Some lists the first few of some things, and counts the rest.
func Some[T any](items []T, few int) string {
	names := make([]string, min(len(items), few))
	for i := range names {
		names[i] = fmt.Sprint(items[i])
	}
	if more := len(items) - few; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}

// Clock writes a time of day that is near, in UTC.
func Clock(at time.Time) string { return at.UTC().Format("15:04 MST") }

// Moment writes a date and a time in the zone that it has, such as "Mon 4 Jan 09:00 Europe/Helsinki".
func Moment(at time.Time) string { return at.Format("Mon 2 Jan 15:04 ") + at.Location().String() }

// Duration writes a length of time to the second, as people type it: 46m, or 1h30m.
func Duration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Round(time.Second).String())
}
