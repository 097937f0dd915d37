package listutil

// outline records the lines on which a value and its possible list items start.
// Parsers get a nil outline for values that cannot be items, and record nothing.
type outline struct {
	// line counts from the start of the document. It is 0 when unknown.
	line  int
	items []*outline
}

// forField returns the outline in which to record the value of a key.
func (o *outline) forField(key string) *outline {
	if key == "items" {
		return o
	}
	return nil
}

// addItem returns the outline in which to record a list's next element.
func (o *outline) addItem(line int) *outline {
	if o == nil {
		return nil
	}
	item := &outline{line: line}
	o.items = append(o.items, item)
	return item
}

// item returns an element's outline. One that came from an alias or a merge has
// its list's line.
func (o *outline) item(index int) *outline {
	if index < len(o.items) {
		return o.items[index]
	}
	return &outline{line: o.line}
}
