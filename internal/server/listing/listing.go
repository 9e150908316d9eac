// Package listing searches and pages lists of services, so that every list in the console behaves alike.
package listing

import (
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// Query picks one page of a list.
type Query struct {
	// Search holds words that must all occur, in any case.
	Search string
	// Show keeps one kind of row; empty keeps all.
	Show    string
	Project string
	// Page counts from 1. With a Size of 0 there is only one.
	Page, Size int
}

// Matcher returns a test of whether a service is in the project, and its key and texts hold every word searched for.
func (q Query) Matcher() func(manifest.Key, ...string) bool {
	words := strings.Fields(strings.ToLower(q.Search))
	return func(key manifest.Key, texts ...string) bool {
		if q.Project != "" && key.Project != q.Project {
			return false
		}
		if len(words) == 0 {
			return true
		}
		all := strings.ToLower(key.String() + " " + strings.Join(texts, " "))
		for _, word := range words {
			if !strings.Contains(all, word) {
				return false
			}
		}
		return true
	}
}

// NamedFirst moves to the front the services whose very name was searched for, so that Enter opens one of them.
func NamedFirst[T any](rows []T, q Query, keyOf func(T) manifest.Key) {
	wanted := strings.ToLower(strings.TrimSpace(q.Search))
	if wanted == "" {
		return
	}
	rank := func(row T) int {
		if key := keyOf(row); key.Name == wanted || key.String() == wanted {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(rows, func(a, b T) int { return rank(a) - rank(b) })
}

// Page places some rows among all that matched.
type Page struct {
	Matched int `json:"matched"`
	Number  int `json:"page"`
	Size    int `json:"size"`
}

// Cut takes the page asked for or, if a live list has shrunk below it, the last one.
func Cut[T any](rows []T, q Query) ([]T, Page) {
	if q.Size == 0 {
		return rows, Page{Matched: len(rows), Number: 1}
	}
	number := min(q.Page, max(len(rows)-1, 0)/q.Size+1)
	start := (number - 1) * q.Size
	return rows[start:min(start+q.Size, len(rows))], Page{Matched: len(rows), Number: number, Size: q.Size}
}
