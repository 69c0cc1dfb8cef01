package kinds

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/org/batch-release-action/test/harness"
	"github.com/org/batch-release-action/test/referee"
	"github.com/org/batch-release-action/test/sandbox"
)

func TestUndoBringsBackTheWholeTemplateInBatches(t *testing.T) {
	each(t, []kind{rolling, blueGreen, canary, ordered, daemonSet}, func(t *testing.T, k kind) {
		web := k.env(t).Create(k.object.Set("spec.revisionHistoryLimit", 1))
		before, run := web.Template(), web.Job().GitHub(7, 1)
		run.Manifest(k.object.Image("web:v2").Env("MODE", "new").YAML()).Batches("100%").AdvanceAll().Want(harness.OK)
		web.Baseline()

		undo := run.Styled(k.style, "25%, 100%").Undo().Input("batch", "1")
		undo.KillAfterWrite(1).Run()
		undo.Want(harness.OK).Phase("Parked").Output("release", "7-undo")
		web.Within(k.towards(1))
		undo.Advance(2).Want(harness.OK).Phase("Completed").Says("has undone release 7")
		web.Runs("web:v1")
		assert.Equal(t, before, web.Template())
		web.NoTrace()
		web.Job().Undo().Want(harness.Unchanged).WroteNothing()
	})
}

func TestUndoReplacesAVersionThatCrashesOnEveryPod(t *testing.T) {
	each(t, []kind{rolling, ordered, parallel, daemonSet}, func(t *testing.T, k kind) {
		web, release := k.start(t)
		release.Batches("100%").AdvanceAll().Want(harness.OK)
		web.Env.DeclareAll("web:v2", sandbox.Crash)
		web.Await("every pod to fail", func(c referee.Count) bool { return c.Ready() == 0 })
		web.Job().Undo().Timeout("15s").Want(harness.OK).Phase("Completed")
		web.Runs("web:v1")
	})
}

func TestAnOldRunIsRefusedAndItsRemedyWorks(t *testing.T) {
	web := rolling.env(t).Create(deployment)
	old := web.Job().GitHub(700, 1).Batches("100%").Image("web:v2").AdvanceAll()
	old.Want(harness.OK)
	old.GitHub(701, 1).Image("web:v3").Want(harness.OK)
	old.GitHub(700, 2).Want(harness.Refused).Says("undo deployment/web", "--release 701").WroteNothing()
	web.Release("701").Undo().Want(harness.OK)
	old.GitHub(700, 2).Want(harness.Unchanged).WroteNothing()
	web.Runs("web:v2")
}

func TestUndoIsRefusedWithoutHistory(t *testing.T) {
	web, release := rolling.with(deployment.Set("spec.revisionHistoryLimit", 0)).start(t)
	release.Batches("100%").AdvanceAll().Want(harness.OK)
	web.Env.Eventually("the old ReplicaSet to go", func() bool {
		sets, err := web.Env.Client.AppsV1().ReplicaSets(web.Env.Namespace).List(web.Env.Ctx, metav1.ListOptions{})
		return err == nil && len(sets.Items) == 1
	})
	web.Job().Undo().Want(harness.Refused).Says("revisionHistoryLimit").WroteNothing()
}

func TestRollbackOnFailure(t *testing.T) {
	each(t, []kind{rolling, canary, ordered}, func(t *testing.T, k kind) {
		web, release := k.start(t)
		failed := release.GitHub(7, 1).Image("web:v2-crash").Input("rollback-on-failure", "true").AdvanceAll().
			Want(harness.Unhealthy).Phase("RolledBack").Says("CrashLoopBackOff", "is rolled back").Summarizes("CrashLoopBackOff", "RolledBack")
		assert.NotContains(t, failed.Summary, "batch-release rollback")
		web.Within(k.backFrom(1))
		web.Runs("web:v1")
		web.NoTrace()
	})
}

func TestRollbackIsNotGreenAfterAReplace(t *testing.T) {
	each(t, []kind{rolling, ordered, daemonSet}, func(t *testing.T, k kind) {
		web, release := k.start(t)
		release.Advance(1).Want(harness.OK)
		web.Env.Replace(k.object.Image("web:v2"))
		release.Rollback().Want(harness.Refused).Says("record of release r1 is lost").WroteNothing()
		release.Abandon().Image("web:v1").Want(harness.OK).Phase("Abandoned")
		awaitPods(web, map[string]int{"web:v1": size})
	})
}

func TestAbandonDoesNotWaitForARightToJobsThatItNeverHad(t *testing.T) {
	web, release := rolling.start(t)
	release.Advance(1).Want(harness.OK)
	web.Env.Replace(rolling.object.Image("web:v2"))
	assert.Len(t, requestsFor(release.Abandon().Want(harness.OK), "jobs"), 1)
}
