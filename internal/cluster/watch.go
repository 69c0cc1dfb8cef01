package cluster

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/json"
)

// Watch does what the dynamic client's Watch does, but parses each event once and not several times. That matters in a rollout, where
// the events of a workload and its ReplicaSets come every few milliseconds.
func (c *Cluster) Watch(ctx context.Context, resource schema.GroupVersionResource, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	body, err := c.Core.Get().AbsPath(pathOf(resource.GroupVersion())).Namespace(c.Namespace).Resource(resource.Resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
		SetHeader("Accept", runtime.ContentTypeJSON).Stream(ctx)
	if err != nil {
		return nil, err
	}
	return watch.NewStreamWatcher(newEvents(body, maxAnswer),
		apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")), nil
}

type events struct {
	body *limitedBody
	// ahead has been read from the body, and not decoded yet.
	ahead *bytes.Reader
}

func newEvents(stream io.ReadCloser, limit int64) events {
	return events{&limitedBody{ReadCloser: stream, limit: limit}, &bytes.Reader{}}
}

// Decode has a decoder for each event, because one keeps its largest buffer, and a job can have hundreds of watches.
func (e events) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object map[string]any  `json:"object"`
	}
	e.body.read = 0 // the limit is for each event
	decoder := json.NewDecoderCaseSensitivePreserveInts(io.MultiReader(e.ahead, e.body))
	err := decoder.Decode(&event)
	ahead, _ := io.ReadAll(io.MultiReader(decoder.Buffered(), e.ahead)) // both are in memory
	e.ahead.Reset(ahead)
	if err == nil && event.Object == nil {
		err = errors.New("an event has no object")
	}
	return event.Type, &unstructured.Unstructured{Object: event.Object}, err
}

func (e events) Close() { _ = e.body.Close() }
