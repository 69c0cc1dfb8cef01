package ship

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/org/batch-release-action/test/harness"
	"github.com/org/batch-release-action/test/ship/checkout"
	"github.com/org/batch-release-action/test/ship/webshop"
	"github.com/org/batch-release-action/test/ship/workflow"
)

type apiKind struct{ apiVersion, kind, plural string }

func (k apiKind) crd() []byte {
	group, version, _ := strings.Cut(k.apiVersion, "/")
	return fmt.Appendf(nil, `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "%[1]s.%[2]s"},
		"spec": {"group": %[2]q, "scope": "Namespaced", "names": {"plural": %[1]q, "kind": %[3]q}, "versions": [{"name": %[4]q, "served": true,
		"storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`, k.plural, group, k.kind, version)
}

// reconciler describes a GitOps tool by the fields that its documentation and its source give.
type reconciler struct {
	name, namespace string
	// applier has the switch at the path off, and source the annotation that asks for a fetch and the status that answers it.
	applier, source  apiKind
	spec             values
	off              string
	offValue         bool
	request, fetched string
	// The names of two steps of its workflow.
	suspendStep, fetchStep string
}

var (
	application = apiKind{"argoproj.io/v1alpha1", "Application", "applications"}
	argoCD      = reconciler{
		name: "argo-cd", namespace: "argocd", applier: application, source: application,
		spec: values{"syncPolicy": values{"automated": values{"selfHeal": true}}}, off: "spec.syncPolicy.automated.enabled", offValue: false,
		request: "argocd.argoproj.io/refresh", fetched: `{"sync": {"revision": "%[2]s"}}`,
		suspendStep: "Turn automated sync off", fetchStep: "Have Argo CD fetch this commit",
	}
	flux = reconciler{
		name: "flux", namespace: "flux-system",
		applier: apiKind{"kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations"},
		source:  apiKind{"source.toolkit.fluxcd.io/v1", "GitRepository", "gitrepositories"},
		spec:    values{"interval": "10m"}, off: "spec.suspend", offValue: true,
		request: "reconcile.fluxcd.io/requestedAt", fetched: `{"artifact": {"revision": "main@sha1:%[2]s"}, "lastHandledReconcileAt": %[3]q}`,
		suspendStep: "Suspend Flux", fetchStep: "Have Flux fetch this commit",
	}
)

// gitOps is a shop under a reconciler at its worst: it applies after every step unless it is suspended, and fetches only when asked.
type gitOps struct {
	*webshop.Shop
	reconciler
	run *workflow.Run
	// fluxProgram applies with Flux's own library. Without it, a forced server-side apply does.
	fluxProgram string
	// fetchTakes is a time.Duration. A slow fetch shows a workflow that goes by the status from before it.
	fetchTakes atomic.Int64

	mu       sync.Mutex
	manifest string
	// approved is the most new pods that the jobs so far allow.
	approved int
	after    func(job, step string)
}

func newGitOps(t *testing.T, r reconciler, fluxProgram string) *gitOps {
	g := &gitOps{Shop: webshop.Empty(t), reconciler: r, fluxProgram: fluxProgram}
	kustomize := harness.Path(t, ".tools/gitops/bin/kustomize")
	if _, err := os.Stat(kustomize); err != nil {
		harness.Missing(t, "kustomize is not installed: run `make tools`")
	}
	require.NoError(t, g.InstallCRDs(g.Ctx, r.applier.crd(), r.source.crd()))
	g.Apply(harness.Object(r.source.apiVersion, r.source.kind, "web").YAML())
	g.Apply(harness.Object(r.applier.apiVersion, r.applier.kind, "web").Set("spec", r.spec).YAML())
	g.Apply(g.example("gitops/" + r.name + "-role.yaml"))
	asJob := checkout.Empty(t).With("KUBECONFIG="+g.File("kubeconfig", g.Kubeconfig()), "HOME="+t.TempDir())
	g.Eventually("the Role", func() bool {
		_, err := asJob.Try(harness.Tool(t, "kubectl"), "get", r.applier.plural+"/web")
		return err == nil
	})

	g.run = newRun(g.Shop, webshop.GoodImage, map[string]string{
		"deploy/kustomization.yaml": "resources: [web.yaml]\n",
		"deploy/web.yaml":           harness.Service("web").YAML() + "\n---\n" + webshop.Web.YAML(),
	})
	g.run.Path = []string{filepath.Dir(harness.Tool(t, "kubectl")), filepath.Dir(kustomize)}
	g.run.After = g.afterStep
	require.NoError(t, g.fetch(""))
	g.reconcile()
	g.Web = g.Adopt("apps/v1", "Deployment", "web")

	ctx, stop := context.WithCancel(g.Ctx)
	var fetching sync.WaitGroup
	fetching.Go(func() { wait.UntilWithContext(ctx, g.fetchIfAsked, 200*time.Millisecond) })
	t.Cleanup(func() {
		stop()
		fetching.Wait()
	})
	return g
}

func (g *gitOps) example(name string, edits ...string) string {
	return exampleFor(g.Shop, name, append(edits, ": "+g.namespace+"\n", ": "+g.Namespace+"\n")...)
}

func (g *gitOps) play(edits ...string) { g.run.Play(g.example("workflows/"+g.name+".yml", edits...)) }

func (g *gitOps) clone() checkout.Dir {
	work := checkout.Empty(g.T)
	work.Run("git", "clone", "--quiet", g.run.Origin, ".")
	return work
}

func (g *gitOps) fetchIfAsked(ctx context.Context) {
	source, err := g.Resource(g.source.apiVersion, g.source.kind).Get(ctx, "web", metav1.GetOptions{})
	if err == nil && source.GetAnnotations()[g.request] != "" {
		time.Sleep(time.Duration(g.fetchTakes.Load()))
		err = g.fetch(source.GetAnnotations()[g.request])
	}
	if ctx.Err() == nil {
		assert.NoError(g.T, err)
	}
}

func (g *gitOps) fetch(request string) error {
	work := g.clone()
	g.mu.Lock()
	g.manifest = work.Run(g.run.Path[1]+"/kustomize", "build", "deploy")
	g.mu.Unlock()
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%[1]q: null}}, "status": `+g.fetched+`}`, g.request, work.Run("git", "rev-parse", "HEAD"), request)
	_, err := g.Resource(g.source.apiVersion, g.source.kind).Patch(g.Ctx, "web", types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func (g *gitOps) suspended() bool {
	value, found, _ := unstructured.NestedBool(g.Get(g.applier.apiVersion, g.applier.kind, "web").Object, strings.Split(g.off, ".")...)
	return found && value == g.offValue
}

func (g *gitOps) suspendByHand() {
	g.Apply(harness.Object(g.applier.apiVersion, g.applier.kind, "web").Set("spec", g.spec).Set(g.off, g.offValue).YAML())
}

// reconcile applies the commit that was fetched last, unless the reconciler is suspended.
func (g *gitOps) reconcile() {
	if !g.suspended() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.apply(g.manifest)
	}
}

func (g *gitOps) apply(manifest string) {
	if g.fluxProgram == "" {
		require.NoError(g.T, g.ApplyAs("argocd-controller", true, manifest))
		return
	}
	cmd := checkout.Empty(g.T).Command(g.fluxProgram, g.AdminKubeconfig, g.Namespace)
	cmd.Stdin = strings.NewReader(manifest)
	output, err := cmd.CombinedOutput()
	require.NoError(g.T, err, string(output))
}

// afterStep is also the end of a run that is force-cancelled there: the reconciler has its turn, and must replace no pod.
func (g *gitOps) afterStep(job, step string) {
	g.approved = max(g.approved, map[string]int{"release/release 1": 1, "release/release 2": 5, "release/release 3": 10}[job])
	before := g.Web.Template()
	g.reconcile()
	assert.Equal(g.T, before, g.Web.Template(), "the reconciler has changed the pod template after %s: %s", job, step)
	g.Web.Within(harness.Bounds{New: g.approved, Ready: 8})
	if g.after != nil {
		g.after(job, step)
	}
}

// on does something once, after a step whose job and name have this text.
func (g *gitOps) on(step string, do func()) {
	g.after = func(job, name string) {
		if strings.Contains(job+": "+name, step) {
			g.after = nil
			do()
		}
	}
}

// push is someone else's commit.
func (g *gitOps) push(file, content string) {
	work := g.clone()
	work.Write(file, content)
	work.Commit()
	work.Run("git", "push", "--quiet", "origin", "main")
}

// want checks the end of a run. Where the reconciler is resumed, Git must have the image that runs.
func (g *gitOps) want(image string, suspended bool) {
	g.T.Helper()
	g.Web.Runs(image)
	assert.Equal(g.T, suspended, g.suspended(), "suspended")
	if !suspended {
		assert.Contains(g.T, g.clone().Run(g.run.Path[1]+"/kustomize", "build", "deploy"), "image: "+image+"\n")
		assert.NotContains(g.T, g.Get(g.applier.apiVersion, g.applier.kind, "web").GetAnnotations(), "batch-release/suspended")
	}
}

// again runs the resume job alone, as a person would after fixing what stopped it.
func (g *gitOps) again() {
	g.rerun("suspend", "release")
}

// rerun plays the next attempt, without the jobs that it keeps.
func (g *gitOps) rerun(keeps ...string) {
	g.run.Attempt, g.run.Keeps, g.run.Jobs = max(1, g.run.Attempt)+1, keeps, nil
	g.play()
}

func (g *gitOps) head() string { return g.clone().Run("git", "rev-parse", "HEAD") }

// releaseAndRevert completes the release, and then the team takes it back through Git.
func (g *gitOps) releaseAndRevert() {
	g.play()
	g.push("deploy/kustomization.yaml", "resources: [web.yaml]\n")
	require.NoError(g.T, g.fetch(""))
	g.reconcile()
	g.Web = g.Adopt("apps/v1", "Deployment", "web")
}

// rerunFailed is "Re-run failed jobs" after one job has failed and the reconciler has been resumed.
func rerunFailed(failed string, passed ...string) func(*gitOps) {
	return func(g *gitOps) {
		g.run.Fails = failing(failed)
		g.play()
		g.want(webshop.StableImage, resumed)
		g.run.Fails = nil
		g.rerun(passed...)
		assert.Contains(g.T, g.run.Jobs, failed+" failure")
		assert.Contains(g.T, g.run.Log.String(), `has not run in this attempt. Choose "Re-run all jobs"`)
		g.Web.Within(harness.Bounds{New: 0, Ready: 10})
		g.want(webshop.StableImage, resumed)

		g.rerun()
		g.want(webshop.GoodImage, resumed)
	}
}

const resumed, suspended = false, true

var gitOpsPaths = map[string]func(*gitOps){
	"released": func(g *gitOps) {
		g.on("release/release 1", func() { g.push("README.md", "A commit that changes no pod.") })
		g.play()
		g.want(webshop.GoodImage, resumed)
		g.Web.Job().Status().Want(harness.OK).Output("message", "release 700 of deployment/web is Completed")
	},
	"rejected": func(g *gitOps) {
		g.run.Fails = failing("release/release 2")
		g.play()
		g.want(webshop.StableImage, resumed)
		assert.Equal(g.T, "1", g.clone().Run("git", "rev-list", "--count", "HEAD"))
	},
	"unhealthy": func(g *gitOps) {
		g.run.Inputs["image"] = webshop.BadImage
		g.play()
		g.want(webshop.StableImage, resumed)
	},
	"the rollback job is lost": func(g *gitOps) {
		g.run.Fails = failing("release/release 2", "release/rollback")
		g.play()
		assert.True(g.T, g.suspended())
		assert.Contains(g.T, g.run.Log.String(), "A release is still open")
		g.Web.Release("current").Rollback().Want(harness.OK)
		g.again()
		g.want(webshop.StableImage, resumed)
	},
	"the push is refused": func(g *gitOps) {
		g.on("resume: actions/checkout", func() { g.push("README.md", "A commit that gets there first.") })
		g.play()
		g.want(webshop.GoodImage, suspended)
		g.again()
		g.want(webshop.GoodImage, resumed)
	},
	"someone commits another version": func(g *gitOps) {
		g.on("release/release 1", func() { g.push("deploy/web.yaml", webshop.Web.Env("MODE", "unapproved").YAML()) })
		g.play()
		g.want(webshop.GoodImage, suspended)
		assert.Contains(g.T, g.run.Log.String(), "Git has another pod template")
		assert.NotContains(g.T, g.clone().Read("deploy/kustomization.yaml"), "newTag", "it has pushed before comparing")
	},
	"someone commits after the check": func(g *gitOps) {
		g.run.Fails = failing("release/release 2")
		g.on("resume: Check that Git", func() { g.push("deploy/web.yaml", webshop.Web.Image("web:v9").YAML()) })
		g.fetchTakes.Store(int64(2 * time.Second))
		g.play("--timeout 5m", "--timeout 8s")
		g.want(webshop.StableImage, suspended)
	},
	"someone else has suspended it": func(g *gitOps) {
		g.suspendByHand()
		g.play()
		assert.Equal(g.T, []string{"suspend failure", "resume success"}, g.run.Jobs)
		g.want(webshop.StableImage, suspended)
	},
	"someone else has suspended it, over an earlier run's annotation": func(g *gitOps) {
		g.run.Fails = failing("release/plan", "resume")
		g.play()
		g.suspendByHand()
		g.run.ID, g.run.Fails, g.run.Jobs = "701", nil, nil
		g.play()
		assert.Equal(g.T, []string{"suspend failure", "resume success"}, g.run.Jobs)
		g.want(webshop.StableImage, suspended)
	},
	"re-run after a revert": func(g *gitOps) {
		g.releaseAndRevert()
		reverted := g.head()
		g.again()
		assert.Equal(g.T, reverted, g.head(), "after the resume job alone")
		g.run.Fails = failing("release/plan")
		g.rerun()
		assert.Equal(g.T, reverted, g.head(), "after all jobs")
		g.want(webshop.StableImage, resumed)
	},
	"re-run before a revert is applied": func(g *gitOps) {
		g.play()
		g.push("deploy/kustomization.yaml", "resources: [web.yaml]\n")
		reverted := g.head()
		g.again()
		assert.Equal(g.T, reverted, g.head())
	},
	"re-run of a failed plan":    rerunFailed("release/plan", "suspend"),
	"re-run of a failed batch 1": rerunFailed("release/release 1", "suspend", "release/plan"),
	"another workload has the image": func(g *gitOps) {
		g.push("deploy/worker.yaml", harness.Deployment("worker").Image(webshop.StableImage).YAML())
		g.push("deploy/kustomization.yaml", "resources: [web.yaml, worker.yaml]\n")
		before := g.head()
		g.play()
		assert.Contains(g.T, g.run.Log.String(), "More than deployment/web uses this image")
		assert.Equal(g.T, before, g.head())
		g.want(webshop.GoodImage, suspended)
	},
	"it was restarted before": func(g *gitOps) {
		g.Web.Patch(`{"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z"}}}}}`)
		g.Web = g.Adopt("apps/v1", "Deployment", "web")
		g.run.Fails = failing("release/release 1")
		g.play()
		g.want(webshop.StableImage, resumed)
	},
	"cancelled before the suspension": cancelledAt("suspend: Sign in", webshop.StableImage),
	"cancelled before the plan":       func(g *gitOps) { cancelledAt(g.suspendStep, webshop.StableImage)(g) },
	"cancelled before batch 1":        cancelledAt("release/plan", webshop.StableImage),
	"cancelled after batch 1":         cancelledAt("release/release 1", webshop.StableImage),
	"cancelled after batch 2":         cancelledAt("release/release 2", webshop.StableImage),
	"cancelled after the last batch":  cancelledAt("release/release 3", webshop.GoodImage),
	"cancelled after the commit":      cancelledAt("resume: Check that Git", webshop.GoodImage),

	// This is why the workflows fetch first, and it shows that the stand-in can do harm.
	"a resume with no fetch applies the old commit": func(g *gitOps) {
		g.run.After = nil
		g.play("- name: "+g.fetchStep+"\n", "- if: 'false'\n")
		g.reconcile()
		assert.Equal(g.T, webshop.StableImage, g.Web.Template().Spec.Containers[0].Image)
		g.Web.Job().Status().Want(harness.OK).Says("no longer runs what release 700 left").Logs("the version that release 700 replaced")
	},
}

func cancelledAt(step, image string) func(*gitOps) {
	return func(g *gitOps) {
		g.on(step, g.run.Cancel)
		g.play()
		require.Nil(g.T, g.after, "the run never came to that step")
		g.want(image, resumed)
	}
}

func TestNoPathLetsArgoCDApplyAVersionThatWasNotApproved(t *testing.T) {
	t.Parallel()
	for name, path := range gitOpsPaths {
		t.Run(name, func(t *testing.T) {
			nightly(t, name, "released")
			path(newGitOps(t, argoCD, ""))
		})
	}
}

func TestNoPathLetsFluxApplyAVersionThatWasNotApproved(t *testing.T) {
	if t.Parallel(); testing.Short() {
		t.Skip("it builds Flux's apply library")
	}
	program := filepath.Join(t.TempDir(), "flux")
	checkout.Project(t).Run("go", "-C", "test/flux", "build", "-o", program, ".")
	for name, path := range gitOpsPaths {
		t.Run(name, func(t *testing.T) { path(newGitOps(t, flux, program)) })
	}

	t.Run("a parent Kustomization leaves the suspension", func(t *testing.T) {
		g := newGitOps(t, flux, program)
		declared := harness.Object(g.applier.apiVersion, g.applier.kind, "web").Set("spec", g.spec).YAML()
		g.apply(declared)
		g.on("release/release 1", func() {
			g.apply(strings.Replace(declared, "10m", "5m", 1))
			assert.True(t, g.suspended())
			g.run.Cancel()
		})
		g.play()
		g.want(webshop.StableImage, resumed)
	})
}
