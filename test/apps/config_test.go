package apps

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/org/batch-release-action/test/harness"
	"github.com/org/batch-release-action/test/proxy"
)

// configured is two Deployments and a CronJob that share a ConfigMap. Each keeps one old revision.
func configured(level string) string {
	text := fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {LEVEL: %s}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: sweep}, spec: {schedule: "0 3 * * *", jobTemplate: {spec: {template: {spec: {
  restartPolicy: Never, containers: [{name: sweep, image: "shop:v1", envFrom: [{configMapRef: {name: settings}}]}]}}}}}}
`, level)
	for _, name := range []string{"web", "worker"} {
		text += "---\n" + deployment(name).Replicas(2).Set("spec.revisionHistoryLimit", 1).NeedsConfigMap("settings").YAML()
	}
	return text
}

type sharing struct {
	*harness.Env
	deployments []*harness.Workload
}

func newSharing(t *testing.T) sharing {
	e := harness.New(t, harness.NoRole())
	e.Apply(configured("info"))
	s := sharing{e, []*harness.Workload{e.Adopt("apps/v1", "Deployment", "web"), e.Adopt("apps/v1", "Deployment", "worker")}}
	s.release("r0", "info").ApplyRole()
	return s
}

func (s sharing) release(id, level string) harness.Job {
	return s.Job().Input("workload", "deployment/web,deployment/worker,cronjob/sweep").Input("namespace", s.Namespace).
		Input("release", id).Batches("1, 100%").Input("include-config", "true").Manifest(configured(level))
}

// levels has the values that the pods of each Deployment read, and then the one that the CronJob's next pod would.
func (s sharing) levels() string {
	read := func(spec corev1.PodSpec) string {
		return harness.As[corev1.ConfigMap](s.T, s.Get("v1", "ConfigMap", spec.Containers[0].EnvFrom[0].ConfigMapRef.Name)).Data["LEVEL"]
	}
	var all []string
	for _, w := range s.deployments {
		var own []string
		for _, pod := range w.Pods() {
			own = append(own, read(pod.Spec))
		}
		all = append(all, strings.Join(slices.Sorted(slices.Values(own)), " "))
	}
	return strings.Join(append(all, read(cronJob(s.Env).Spec.JobTemplate.Spec.Template.Spec)), ", ")
}

func (s sharing) stored() (values []string) {
	list, err := s.Client.CoreV1().ConfigMaps(s.Namespace).List(s.Ctx, metav1.ListOptions{})
	require.NoError(s.T, err)
	for _, item := range list.Items {
		values = append(values, item.Data["LEVEL"])
	}
	return slices.Sorted(slices.Values(values))
}

func TestTargetsShareOneCopyOfTheirConfiguration(t *testing.T) {
	s := newSharing(t)
	s.release("r1", "debug").Preview().Want(harness.OK).Logs("configmap/settings: LEVEL: info -> debug").WroteNothing()
	s.release("r1", "debug").Advance(1).Want(harness.OK)
	for _, w := range s.deployments {
		w.Within(harness.Bounds{New: 1, Ready: 2})
	}
	assert.Equal(t, "debug info, debug info, info", s.levels())
	assert.Equal(t, []string{"debug", "info"}, s.stored())
	s.release("r1", "debug").Rollback().Input("workload", "cronjob/sweep").Want(harness.OK)
	assert.Equal(t, "info info, info info, info", s.levels())

	s.release("r2", "error").Advance(1).Want(harness.OK)
	s.release("r2", "error").Input("manifest", "").Advance(2).Want(harness.OK)
	assert.Equal(t, "error error, error error, error", s.levels())
	s.release("r3", "error").AdvanceAll().Want(harness.Unchanged)
	s.release("r4", "warn").Advance(1).Want(harness.OK)
	s.release("r4", "warn").Advance(2).Want(harness.OK)
	assert.Equal(t, "warn warn, warn warn, warn", s.levels())
	assert.Equal(t, []string{"error", "info", "warn"}, s.stored())

	s.release("r4", "warn").Undo().Want(harness.OK)
	assert.Equal(t, "error error, error error, error", s.levels())
}

func TestAReleaseThatLosesATargetLeavesNoCopy(t *testing.T) {
	s := newSharing(t)
	added := strings.Replace(configured("loser"), "{name: settings}}]}]", "{name: settings}}, {configMapRef: {name: added}}]}]", 1) +
		"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: added}, data: {LEVEL: added}}"
	loser := s.release("r1", "loser").Manifest(added)
	loser.Advance(1).Overtaken(proxy.Is(proxy.Write).On("deployments"), func(*harness.Running) {
		s.release("r2", "winner").Input("workload", "deployment/worker").Advance(1).Want(harness.OK)
	}).Want(harness.Refused).Logs("create configmap/")
	assert.Equal(t, []string{"info", "winner"}, s.stored())
	assert.JSONEq(t, `{"format": 2}`, s.deployments[0].Get().GetAnnotations()[harness.RecordAnnotation], "its claim was on its way when the run lost")

	s.release("r2", "winner").Input("workload", "deployment/worker").Rollback().Want(harness.OK)
	require.True(t, loser.Advance(1).Setup(func(r *harness.Running) {
		r.Proxy.After(proxy.Applied().On("deployments").Nth(2), func(proxy.Request) { r.Kill() })
	}).Run().Killed, "once all are claimed")
	loser.Input("manifest", "").Input("include-config", "").Advance(1).Want(harness.Refused).Says("cronjob/sweep").WroteNothing()
	loser.Advance(1).Want(harness.OK)
	loser.Input("manifest", "").Advance(2).Want(harness.OK)
	assert.Equal(t, "loser loser, loser loser, loser", s.levels())
	assert.Contains(t, s.stored(), "added")
}

func TestAnObjectThatOneTargetAddsStaysFromTheStablePodsOfAnother(t *testing.T) {
	e := harness.New(t, harness.NoRole())
	optional := deployment("worker").Replicas(1).NeedsSecret("db").Pod(func(spec *corev1.PodSpec) { spec.Containers[0].EnvFrom[0].SecretRef.Optional = new(true) })
	e.Create(deployment("web").Replicas(1))
	e.Create(optional)
	release := e.Job().Input("workload", "deployment/web,deployment/worker").Batches("100%").AdvanceAll().Input("include-config", "true").Manifest(
		"{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {a: b}}\n---\n" + deployment("web").NeedsSecret("db").YAML() + "---\n" + optional.YAML())
	release.ApplyRole()
	release.Want(harness.OK)
	secrets, err := e.Client.CoreV1().Secrets(e.Namespace).List(e.Ctx, metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, secrets.Items, 1)
	assert.Regexp(t, "^db-0", secrets.Items[0].Name)
}

func TestEachClusterGetsItsOwnCopy(t *testing.T) {
	a := newClusters(t)
	a.names = []string{"deployment/web", "deployment/worker", "cronjob/sweep"}
	var clusters []sharing
	for _, e := range a.envs() {
		e.Apply(configured("info"))
		clusters = append(clusters, sharing{e, []*harness.Workload{e.Adopt("apps/v1", "Deployment", "web"), e.Adopt("apps/v1", "Deployment", "worker")}})
	}
	r1 := a.release("r1").Batches("1, 100%").Input("include-config", "true").Manifest(configured("debug"))
	a.grant(r1)
	for _, step := range []struct {
		job  harness.Job
		want string
	}{
		{r1.Advance(1), "debug info, debug info, info"},
		{one(r1, "us", "deployment/web").Input("manifest", "").Advance(2), "debug debug, debug debug, debug"},
		{r1.Undo(), "info info, info info, info"},
	} {
		step.job.Want(harness.OK)
		assert.Equal(t, []string{step.want, step.want}, []string{clusters[0].levels(), clusters[1].levels()})
	}
}
