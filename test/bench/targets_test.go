package bench

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/org/batch-release-action/test/harness"
	"github.com/org/batch-release-action/test/proxy"
	"github.com/org/batch-release-action/test/referee"
)

// fleet is the same Deployments of 10 pods in two clusters.
type fleet struct {
	b         *testing.B
	envs      []*harness.Env
	workloads []*harness.Workload
	job       harness.Job
	version   int
}

const fleetReplicas = 10

// oldRecord lists as many releases as a record keeps, the last with 100 targets. Each ReplicaSet has a copy.
func oldRecord(last int) string {
	var ended, workloads []string
	for i := range 100 {
		workloads = append(workloads, fmt.Sprintf(`"deployment/web%d":"%08x"`, i, i))
	}
	for i := last; i < last+20; i++ {
		ended = append(ended, fmt.Sprintf(`{"id":"%[1]d","phase":"Completed","run":{"id":%[1]d,"attempt":1,"url":"https://github.com/acme/shop/actions/runs/%[1]d"},`+
			`"started":"2026-01-01T00:%02[2]d:00Z","stable":{"digest":"%020[2]d","name":"web-7985bdcc99"},"target":{"digest":"%020[1]d"},"batch":3,"passed":3,`+
			`"images":[{"container":"web","stable":"web:v0","new":"web:v1"},{"container":"proxy","stable":"proxy:v1","new":"proxy:v1"}]`, 20_000_000_000+i, i))
	}
	return `{"format":2,"ended":[` + strings.Join(ended, "},") + `,"targets":[{"server":"eu:443","namespace":"shop","workloads":{` + strings.Join(workloads, ",") + `}}]}]}`
}

func newFleet(b *testing.B, each, oldRevisions int, build func(name string) harness.Builder) *fleet {
	roles := harness.Roles("events", "autoscalers")
	eu := harness.New(b, harness.Serial(), roles)
	f := &fleet{b: b, envs: []*harness.Env{eu, harness.New(b, harness.Serial(), roles, harness.On(harness.Second(b)))}}
	names := make([]string, each)
	for i := range names {
		names[i] = fmt.Sprint("deployment/web", i)
		for _, e := range f.envs {
			name := fmt.Sprint("web", i)
			e.Add(build(name).Image("web:v1").Replicas(0))
			f.workloads = append(f.workloads, &harness.Workload{Env: e, APIVersion: "apps/v1", Kind: "Deployment", Name: name, Selector: map[string]string{"app": name}})
		}
	}
	for revision := range oldRevisions {
		f.settle()
		text := oldRecord(revision)
		for _, w := range f.workloads {
			w.Patch(fmt.Sprintf(`{metadata: {annotations: {%s: %q}, labels: {batch-release/digest: "%.16x"}}, spec: {template: {metadata: {annotations: {revision: "%d"}}}}}`,
				harness.RecordAnnotation, text, sha256.Sum256([]byte(text)), revision))
		}
	}
	for _, w := range f.workloads {
		w.Patch(fmt.Sprintf("{spec: {replicas: %d}}", fleetReplicas))
	}
	f.settle()
	for _, e := range f.envs {
		e.Delays(podStart, 0)
	}
	f.job = eu.Job().Contexts(map[string]*harness.Env{"eu": eu, "us": f.envs[1]}).Input("context", "eu,us").
		Input("workload", strings.Join(names, ",")).Batches("10%, 50%, 100%")
	return f
}

func (f *fleet) settle() {
	for _, w := range f.workloads {
		w.Complete()
		w.Rest()
	}
}

func (f *fleet) nextImage() string {
	f.settle()
	f.version++
	return fmt.Sprint("web:v", f.version+1)
}

// native is the time of all the native updates, side by side.
func (f *fleet) native() time.Duration {
	image := f.nextImage()
	for _, w := range f.workloads {
		w.Baseline()
	}
	began := time.Now()
	for _, w := range f.workloads {
		w.SetImage(image)
	}
	f.await(func(c referee.Count) bool { return c == referee.Count{New: fleetReplicas, NewReady: fleetReplicas} })
	return time.Since(began)
}

// bare is the least that three gates can cost: one patch of each workload for each, with no read, check, record or parking.
func (f *fleet) bare() time.Duration {
	const budget = `{"spec": {"minReadySeconds": %d, "progressDeadlineSeconds": %d, "strategy": {"rollingUpdate": {"maxSurge": %s, "maxUnavailable": %s}}%s}}`
	template := `, "template": {"spec": {"containers": [{"name": "NAME", "image": "` + f.nextImage() + `"}]}}`
	for _, w := range f.workloads {
		w.Baseline()
	}
	began := time.Now()
	for _, step := range []struct {
		patch string
		pods  int
	}{
		{fmt.Sprintf(budget, 3600, 7200, "1", "0", template), 1},
		{fmt.Sprintf(budget, 3600, 7200, "3", "2", ""), 5},
		{fmt.Sprintf(budget, 0, 600, `"25%"`, `"25%"`, ""), fleetReplicas},
	} {
		var patches errgroup.Group
		for _, w := range f.workloads {
			patches.Go(func() error {
				body := strings.Replace(step.patch, "NAME", w.Name, 1)
				_, err := w.Env.Client.AppsV1().Deployments(w.Env.Namespace).Patch(w.Env.Ctx, w.Name, types.StrategicMergePatchType, []byte(body), metav1.PatchOptions{FieldManager: harness.User})
				return err
			})
		}
		require.NoError(f.b, patches.Wait())
		f.await(func(c referee.Count) bool {
			return c.NewReady == step.pods && (step.pods < fleetReplicas || c.Old == 0)
		})
	}
	return time.Since(began)
}

func (f *fleet) await(reached func(referee.Count) bool) {
	for began := time.Now(); slices.ContainsFunc(f.workloads, func(w *harness.Workload) bool { return !reached(w.Counter.Latest()) }); {
		require.Less(f.b, time.Since(began), waitLimit, "the updates do not end")
		time.Sleep(2 * time.Millisecond)
	}
}

func (f *fleet) batched(job harness.Job) (took time.Duration, peakBytes, requests int) {
	image := f.nextImage()
	for batch := 1; batch <= 3; batch++ {
		running := job.Input("release", fmt.Sprint("r", f.version)).Image(image).Advance(batch).Start()
		peak := watchMemory(running)
		took += running.WaitFor(waitLimit).Want(harness.OK).Took
		peakBytes = max(peakBytes, <-peak)
		for _, p := range running.AllProxies() {
			requests += len(slices.DeleteFunc(p.Requests(), func(r proxy.Request) bool { return r.Status == 0 }))
		}
	}
	for _, w := range f.workloads {
		w.Runs(image)
	}
	return took, peakBytes, requests
}

// BenchmarkTargetsSpeed has 10 workloads in each of 2 clusters.
func BenchmarkTargetsSpeed(b *testing.B) {
	f := newFleet(b, 10, 0, harness.Deployment)
	var native, bare, batched []time.Duration
	for range 5 {
		took, _, _ := f.batched(f.job.Direct())
		native, bare, batched = append(native, f.native()), append(bare, f.bare()), append(batched, took)
	}
	b.Logf("native %v\nbare %v\nbatched %v", native, bare, batched)
	report(b, median(native), median(batched))
	b.ReportMetric(median(bare).Seconds(), "bare-s")
	b.ReportMetric(ofLimit(median(native), median(bare)), "bare-of-limit")
}

// BenchmarkTargetsScale counts the requests through a proxy, which is why it gives no time. Its pods are of ordinary size.
// Ten old revisions are what Kubernetes keeps by default.
func BenchmarkTargetsScale(b *testing.B) {
	for _, c := range []struct{ targets, oldRevisions int }{{10, 0}, {100, 0}, {100, 10}} {
		b.Run(fmt.Sprintf("%d_with_%d_old", c.targets, c.oldRevisions), func(b *testing.B) {
			f := newFleet(b, c.targets/2, c.oldRevisions, ordinary)
			_, peak, requests := f.batched(f.job)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(peak)/1e6, "peak-MB")
			b.ReportMetric(float64(requests)/float64(c.targets), "requests/target")
		})
	}
}
