package policy

import "strings"

// maxTypos allows for two swapped letters.
const maxTypos = 2

// resembles reports whether key is known, or is likely a misspelling of it.
func resembles(key, known string) bool {
	key = strings.ToLower(strings.TrimSpace(key))
	prefix, name, _ := strings.Cut(key, "/")
	_, knownName, _ := strings.Cut(known, "/")
	return strings.HasPrefix(prefix, "fedsync") && name == knownName || withinEdits(key, known, maxTypos)
}

// withinEdits reports whether so many insertions, deletions or replacements turn a into b.
func withinEdits(a, b string, edits int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" {
		return len(a)+len(b) <= edits
	}
	return edits > 0 && (withinEdits(a[1:], b, edits-1) || withinEdits(a, b[1:], edits-1) || withinEdits(a[1:], b[1:], edits-1))
}
