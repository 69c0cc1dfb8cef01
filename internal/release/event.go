package release

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/org/batch-release-action/internal/change"
	"github.com/org/batch-release-action/internal/record"
)

// Event is what kubectl describe should show of a decision's write. It is nil unless that changes the release's phase or batch.
func Event(o Observation, d Decision) *corev1.Event {
	if d.Record == nil || d.Record.Release == nil || Claims(d) {
		return nil
	}
	release, before := d.Record.Release, o.record.Release
	if before != nil && before.Phase == release.Phase && before.Batch == release.Batch && !before.Claimed {
		return nil
	}
	message := fmt.Sprintf("Release %s is %s, with %d of %d batches passed", release.ID, release.Phase, release.Passed, len(release.Plan.Batches))
	if release.Phase == record.Progressing {
		message = fmt.Sprintf("Release %s is moving to batch %d of %d", release.ID, release.Batch, len(release.Plan.Batches))
	}
	if images := newImages(release.Images); images != "" {
		message += "; new version " + images
	}
	if release.Run.URL != "" {
		message += "; started by " + release.Run.URL
	}
	eventType := corev1.EventTypeNormal
	if release.Phase == record.Failed || release.Phase == record.RollingBack || release.Phase == record.Abandoned {
		eventType = corev1.EventTypeWarning
	}
	owner, now := o.workload.Owner(), metav1.NewTime(o.now())
	return &corev1.Event{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Event"},
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%.200s.%x", owner.Name, now.UnixNano())},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: o.workload.Object.GetNamespace(), Name: owner.Name, UID: owner.UID,
		},
		Type: eventType, Reason: "Release" + string(release.Phase), Message: message,
		Source: corev1.EventSource{Component: change.Manager}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
}

// describeRecord is the log line of a write that changes the record alone.
func describeRecord(release record.Release) string {
	switch {
	case release.Abandoning && !release.Phase.Ended():
		return "begin to abandon release " + release.ID
	case release.Phase == record.Progressing:
		return fmt.Sprintf("begin batch %d of release %s", release.Batch, release.ID)
	case release.Phase == record.Finalizing:
		return "begin the last batch of release " + release.ID
	case release.Phase == record.RollingBack:
		return "begin to roll back release " + release.ID
	case release.Phase == record.Parked:
		return fmt.Sprintf("park release %s until the next job", release.ID)
	}
	return fmt.Sprintf("mark release %s as %s", release.ID, release.Phase)
}
