package wait

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/json"
)

func TestSharingChangesNoValue(t *testing.T) {
	texts := []string{`{}`, `{"a": null}`, `{"b": null}`, `{"a": {}}`, `{"a": []}`, `{"a": 1}`, `{"a": 1.5}`, `{"a": "1"}`, `{"a": [1]}`,
		`{"a": [1, {"b": 2}]}`, `{"a": [1, {"b": 3}]}`, `{"a": [1, {"b": 2}], "c": true}`}
	decode := func(text string) (value map[string]any) {
		require.NoError(t, json.Unmarshal([]byte(text), &value))
		return value
	}
	for _, text := range texts {
		for _, other := range texts {
			value, similar := decode(text), decode(other)
			assert.Equal(t, text == other, share(value, similar), "%s and %s", text, other)
			assert.Equal(t, []any{decode(text), decode(other)}, []any{value, similar})
		}
	}
	value, similar := decode(`{"a": {"b": 1}, "c": 1}`), decode(`{"a": {"b": 1}, "c": 2}`)
	share(value, similar)
	assert.Equal(t, reflect.ValueOf(similar["a"]).Pointer(), reflect.ValueOf(value["a"]).Pointer())
}
