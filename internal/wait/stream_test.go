package wait

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sync/semaphore"
)

func TestNoListWaitsLongForItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns, began := semaphore.NewWeighted(1), time.Now()
		parking, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		assert.True(t, takeTurn(t.Context(), turns))
		assert.False(t, takeTurn(parking, turns))
		assert.Zero(t, time.Since(began))
		assert.False(t, takeTurn(t.Context(), turns))
		assert.Equal(t, turnLimit, time.Since(began))
	})
}
