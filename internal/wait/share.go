package wait

// shareWith makes an entry's object use the parts that another has alike. An object's next version, and a workload's other
// revisions, differ in a few fields, and decoded JSON takes ten times the room of its text. No stored object is ever changed.
func (e entry) shareWith(similar entry) {
	if e.object != nil && similar.object != nil {
		share(e.object.Object, similar.object.Object)
	}
}

// share puts similar's parts in the place of the equal ones of value, and reports whether all are equal.
func share(value, similar any) (equal bool) {
	switch value := value.(type) {
	case map[string]any:
		others, ok := similar.(map[string]any)
		equal = ok && len(others) == len(value)
		for key, part := range value {
			if other, has := others[key]; has && share(part, other) {
				value[key] = other
			} else {
				equal = false
			}
		}
		return equal
	case []any:
		others, ok := similar.([]any)
		equal = ok && len(others) == len(value)
		for i, part := range value {
			if i < len(others) && share(part, others[i]) {
				value[i] = others[i]
			} else {
				equal = false
			}
		}
		return equal
	}
	return value == similar
}
