package version

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/org/batch-release-action/internal/document"
	"github.com/org/batch-release-action/internal/outcome"
)

var deployment = schema.GroupKind{Group: "apps", Kind: "Deployment"}

const web = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  template:
    metadata: {annotations: null}
    spec: {containers: [{name: web, image: "web:v2", ports: [{containerPort: 80}]}]}
`

func object(t *testing.T, text string) map[string]any {
	documents, err := document.Split([]byte(text))
	require.NoError(t, err)
	return documents[0]
}

func pick(text string) (Version, error) {
	manifest, err := ParseManifest([]byte(text))
	if err != nil {
		return Version{}, err
	}
	return manifest.Pick(deployment, "web", "shop")
}

func assertFault(t *testing.T, err error, says string) {
	t.Helper()
	assert.Equal(t, outcome.Invalid, outcome.Of(err), says)
	assert.ErrorContains(t, err, says)
}

func TestParseImages(t *testing.T) {
	pinned := "localhost:5000/a/b_c@sha256:" + strings.Repeat("0", 64)
	two := []Image{{"web", "a:1"}, {"proxy", "b:2"}}
	for text, want := range map[string][]Image{
		"web":                      {{"", "web"}},
		"GHCR.io/acme/web:V1.4-rc": {{"", "GHCR.io/acme/web:V1.4-rc"}},
		"[::1]:5000/web:v1":        {{"", "[::1]:5000/web:v1"}},
		"web=" + pinned:            {{"web", pinned}},
		"web=a:1,proxy=b:2,":       two,
		"web=a:1 proxy = b:2":      two,
		"web=a:1\r\n\nproxy=b:2\n": two,
	} {
		got, err := ParseImages(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for text, says := range map[string]string{
		",":                  "names no image",
		"web:":               "is not empty",
		"web=":               "is not empty",
		"web= proxy=b:2":     "not an image reference",
		"web:$TAG":           "not expanded",
		"ghcr.io/Acme/web:1": "lower case",
		"https://a.io/web":   "scheme",
		"web@sha256:abc":     "[registry/]name",
		"a:1, a:2":           "one of several",
		`"web:v2"`:           "quotes",
		`["web=a:1"]`:        "quotes",
		"web=a:1;proxy=b:2":  "commas",
		"web=a:1，proxy=b:2":  "commas",
		"*=a:1":              "each container",
		"web=a:1 web=a:2":    "twice",
		"My_App=a:1":         "not a container's name",
	} {
		_, err := ParseImages(text)
		assertFault(t, err, says)
	}
}

func TestApply(t *testing.T) {
	const one = `spec: {containers: [{name: web, image: "web:v1"}], initContainers: [{name: migrate, image: "m:v1"}]}`
	const two = `spec: {containers: [{name: web, image: "web:v1"}, {name: proxy, image: "p:v1"}]}`
	for name, c := range map[string]struct {
		live, manifest string
		images, want   []Image
		fault          string
	}{
		"the only container":        {live: one, images: []Image{{"", "web:v2"}}, want: []Image{{"web", "web:v2"}, {"migrate", "m:v1"}}},
		"an init container":         {live: one, images: []Image{{"migrate", "m:v2"}}, want: []Image{{"web", "web:v1"}, {"migrate", "m:v2"}}},
		"an image on a manifest":    {live: one, manifest: two, images: []Image{{"proxy", "p:v2"}}, want: []Image{{"web", "web:v1"}, {"proxy", "p:v2"}}},
		"no name among two":         {live: two, images: []Image{{"", "web:v2"}}, fault: "the pod has 2: web, proxy"},
		"an unknown container":      {live: one, images: []Image{{"app", "web:v2"}}, fault: "name one of: web, migrate"},
		"a tag that rendered empty": {live: one, manifest: `spec: {containers: [{name: web, image: "web:"}]}`, fault: "not an image reference"},
	} {
		t.Run(name, func(t *testing.T) {
			live, v := object(t, c.live), Version{Images: c.images}
			if c.manifest != "" {
				v.Template = object(t, c.manifest)
			}
			got, err := v.Apply(live)
			if c.fault != "" {
				assertFault(t, err, c.fault)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.want, ImagesOf(got))
			assert.Equal(t, object(t, c.live), live)
			if c.manifest != "" {
				assert.Equal(t, object(t, c.manifest), v.Template)
			}
		})
	}
}

func TestAManifestKeepsTheRestartedAtAnnotation(t *testing.T) {
	v, err := pick(web)
	require.NoError(t, err)
	got, err := v.Apply(object(t, `metadata: {annotations: {kubectl.kubernetes.io/restartedAt: noon, old: gone}}`))
	require.NoError(t, err)
	assert.Equal(t, object(t, `annotations: {kubectl.kubernetes.io/restartedAt: noon}`), got["metadata"])
}

func TestPick(t *testing.T) {
	in := func(namespace string) string {
		return strings.Replace(web, "{name: web}\n", "{name: web, namespace: "+namespace+"}\n", 1)
	}
	v, err := pick("---\n# Source: a\n---\n{apiVersion: v1, kind: Service, metadata: {name: web}}\n---\n" + in("test") + "---\n" + in("shop"))
	require.NoError(t, err)
	assert.Equal(t, Version{
		Template: object(t, `{metadata: {}, spec: {containers: [{name: web, image: "web:v2", ports: [{containerPort: 80}]}]}}`),
		Spec:     map[string]any{"replicas": int64(3)},
		Others:   []string{"service/web", "deployment/web (namespace test)"},
	}, v)

	for says, text := range map[string]string{
		"no Kubernetes object":                 "# nothing\n",
		"only deployment/web (namespace test)": in("test"),
		`(apiVersion "example.com/v1")`:        strings.Replace(web, "apps/v1", "example.com/v1", 1),
		"2 times":                              web + "---\n" + strings.Replace(in("shop"), "v2", "v3", 1),
		"containers is missing":                "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}",
		"containerPort":                        strings.Replace(web, "80", "http", 1),
		"line ":                                web + "  a: [",
		"16 MiB":                               strings.Repeat("#", MaxManifest+1),
	} {
		_, err := pick(text)
		assertFault(t, err, says)
	}
}

func TestACronJobHasItsTemplateInItsJobTemplate(t *testing.T) {
	cronJob := schema.GroupKind{Group: "batch", Kind: "CronJob"}
	manifest, err := ParseManifest([]byte(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: sweep, namespace: shop},
spec: {schedule: "@daily", jobTemplate: {spec: {backoffLimit: 1, template: {spec: {containers: [{name: sweep, image: "web:v2"}]}}}}}}`))
	require.NoError(t, err)
	v, err := manifest.Pick(cronJob, "sweep", "shop")
	require.NoError(t, err)
	assert.Equal(t, []Image{{"sweep", "web:v2"}}, ImagesOf(v.Template))
	assert.Equal(t, object(t, `{schedule: "@daily", jobTemplate: {spec: {backoffLimit: 1}}}`), v.Spec)

	assert.Equal(t, []string{"sweep"}, manifest.Names(cronJob, "shop"))
	assert.Empty(t, manifest.Names(cronJob, "test"))
	assert.Empty(t, manifest.Names(deployment, "shop"))
}

func TestAWorkloadThatIsRenderedTwiceAlikeIsTaken(t *testing.T) {
	v, err := pick(web + "---\n" + web)
	require.NoError(t, err)
	assert.Equal(t, []Image{{"web", "web:v2"}}, ImagesOf(v.Template))
}

func TestALabelThatAppearsTwiceHasItsLastValueAsInKubectl(t *testing.T) {
	const labels = "labels: {app: first, app: last}"
	v, err := pick("{apiVersion: v1, kind: Service, metadata: {name: web, " + labels + "}}\n---\n" + strings.Replace(web, "annotations: null", labels, 1))
	require.NoError(t, err)
	assert.Equal(t, object(t, "labels: {app: last}"), v.Template["metadata"])
}

func TestLeftAlone(t *testing.T) {
	live := object(t, `{replicas: 10, strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%}}, claims: [{name: a, mode: x}]}`)
	v := Version{Template: map[string]any{}}
	v.Spec = object(t, `{paused: false, strategy: {type: RollingUpdate}, claims: [{name: a}]}`)
	assert.Equal(t, []string{"only the pod template is taken from the manifest"}, v.LeftAlone(live))

	v.Spec, v.Others = object(t, `{replicas: 3, strategy: {rollingUpdate: {maxSurge: 1}}, claims: [{name: b}]}`), []string{"configmap/web"}
	notes := v.LeftAlone(live)
	require.Len(t, notes, 2)
	assert.Contains(t, notes[0], "left alone: configmap/web")
	assert.Contains(t, notes[1], "left alone: spec.claims, spec.replicas, spec.strategy.rollingUpdate.maxSurge")
	assert.Empty(t, Version{Images: []Image{{Ref: "web:v2"}}}.LeftAlone(live))
}

func FuzzParseImages(f *testing.F) {
	f.Add("web=ghcr.io/acme/web:1.4.0, proxy = b:2")
	f.Fuzz(func(t *testing.T, text string) {
		images, err := ParseImages(text)
		require.Equal(t, err == nil, len(images) > 0)
		for _, image := range images {
			require.Contains(t, text, image.Ref)
			require.NotContains(t, image.Ref, " ")
		}
	})
}

func FuzzManifest(f *testing.F) {
	f.Add(web)
	f.Fuzz(func(t *testing.T, text string) {
		v, err := pick(text)
		if err == nil {
			v.LeftAlone(map[string]any{"replicas": map[string]any{}, "selector": []any{}})
			_, err = v.Apply(object(t, `metadata: {annotations: {kubectl.kubernetes.io/restartedAt: noon}}`))
		}
		require.Contains(t, []outcome.Result{outcome.OK, outcome.Invalid}, outcome.Of(err))
	})
}
