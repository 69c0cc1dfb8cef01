package record

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/override"
)

const (
	// Annotation holds the record on the workload.
	Annotation = "batch-release/record"
	// DigestLabel holds the record's hash, and so tells the present record from an old one. The Deployment controller copies
	// annotations to ReplicaSets, and kubectl rollout undo copies old ones back, but neither touches labels.
	DigestLabel = "batch-release/digest"

	// Format is raised by a change that an earlier version would misread. Every earlier format must still open.
	// In format 2 a parked workload can have the stable template, and a release can have several targets.
	// A record of format 1 is one of format 2 as it stands.
	Format = 2
	// MaxPlanBytes is the plan's part of the 256 KiB that an object's annotations may have together.
	MaxPlanBytes = 128 << 10
	// MaxFailureLength bounds Entry.Failure, of which a record can have 21.
	MaxFailureLength = 400
)

// Values are the annotation and the label that put the record on a workload.
func (r Record) Values() override.Values {
	r.Format = Format
	text, _ := json.Marshal(r) // it cannot fail: every field has a JSON type
	return override.Values{
		override.At("metadata", "annotations", Annotation): string(text),
		override.At("metadata", "labels", DigestLabel):     digestOf(string(text)),
	}
}

func digestOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// Read finds the record whose hash is the workload's DigestLabel, on the workload or on a ReplicaSet in its history.
//
// If the workload has had a record and none matches, the record is lost. Then stale is not nil: it is what the
// annotation still says, which may be out of date or empty. name is the workload's in messages.
func Read(name string, object *unstructured.Unstructured, history []*unstructured.Unstructured) (record Record, stale *Record, err error) {
	return new(Reader).Read(name, object, history)
}

// Reader keeps the last record of a workload, which a job observes far more often than it changes. Callers share that record, and must not change it.
type Reader struct {
	digest string
	record Record
}

// Read is the package's Read. A nil Reader keeps nothing.
func (r *Reader) Read(name string, object *unstructured.Unstructured, history []*unstructured.Unstructured) (record Record, stale *Record, err error) {
	r = cmp.Or(r, new(Reader))
	digest, own := object.GetLabels()[DigestLabel], object.GetAnnotations()[Annotation]
	if digest == "" && own == "" {
		return Record{}, nil, nil
	}
	for _, holder := range append([]*unstructured.Unstructured{object}, history...) {
		if text := holder.GetAnnotations()[Annotation]; digestOf(text) == digest {
			if r.digest != digest {
				if record, err = parse(name, text); err != nil {
					return record, nil, err
				}
				r.digest, r.record = digest, record
			}
			return r.record, nil, nil
		}
	}
	old, _ := parse(name, own) // one that cannot be read is as good as an empty one
	return Record{}, &old, nil
}

func parse(name, text string) (Record, error) {
	var record Record
	err := utiljson.Unmarshal([]byte(text), &record) // keeps whole numbers whole
	switch {
	case record.Format > Format:
		return Record{}, outcome.Refusef("%s has a record of format %d, which a later version of batch-release wrote; use that version", name, record.Format)
	case err != nil || record.Release != nil && !record.Release.valid():
		return Record{}, outcome.Refusef("the annotation %s of %s cannot be read; remove the label %s, then run abandon with the image to go to",
			Annotation, name, DigestLabel)
	case record.Release != nil && !record.Release.Plan.Style.Known():
		return Record{}, outcome.Refusef("the release of %s has the style %.80q, which this version of batch-release does not have; run the version that started it",
			name, record.Release.Plan.Style)
	}
	return record, nil
}

func (r *Release) valid() bool {
	return r.Plan != nil && 0 <= r.Passed && r.Passed <= r.Batch && r.Batch <= len(r.Plan.Batches)
}
