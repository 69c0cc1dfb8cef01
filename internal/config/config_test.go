package config

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/org/batch-release-action/internal/document"
	"github.com/org/batch-release-action/internal/outcome"
)

func yamlOf(t *testing.T, text string) map[string]any {
	documents, err := document.Split([]byte(text))
	require.NoError(t, err)
	return documents[0]
}

func settings(level string) Object {
	return Object{Ref: Ref{ConfigMap, "settings"}, Data: map[string]string{"LEVEL": level}}
}

func (o Object) named(name string) Object { o.Name = name; return o }
func (o Object) emptied() Object          { o.Data = nil; return o }
func (o Object) beingDeleted() Object     { o.deleting = true; return o }
func (o Object) copied() Object           { return o.copyAs(o.copyName("")) }

func (o Object) secret(uid string) Object {
	o.Kind, o.Type, o.uid = Secret, "Opaque", uid
	return o
}

func uses(objects ...Object) Uses {
	all := Uses{}
	for _, o := range objects {
		all[o.Ref] = true
	}
	return all
}

// chooseAmong answers each read from the cluster's objects.
func chooseAmong(o Object, w Workload, cluster ...Object) Choice {
	for found := (Found{}); ; {
		choices, toRead := Set{Objects: []Object{o}, Included: true}.Choose(w, found)
		if len(toRead) == 0 {
			return choices[0]
		}
		for _, ref := range toRead {
			found[ref] = nil
			if i := slices.IndexFunc(cluster, func(live Object) bool { return live.Ref == ref }); i >= 0 {
				found[ref] = &cluster[i]
			}
		}
	}
}

// A new field of Kubernetes that names an object fails this test, until places has it.
func TestPlacesHasEveryReferenceOfAPodSpec(t *testing.T) {
	var found []string
	var walk func(reflect.Type, string)
	walk = func(typ reflect.Type, path string) {
		switch {
		case typ.Kind() == reflect.Pointer || typ.Kind() == reflect.Slice:
			walk(typ.Elem(), path)
		case typ == reflect.TypeFor[corev1.LocalObjectReference]():
			found = append(found, path+"name")
		case strings.HasSuffix(path, "ecretName."):
			found = append(found, strings.TrimSuffix(path, "."))
		case typ.Kind() == reflect.Struct && path != "ephemeralContainers.": // a template cannot have those
			for field := range typ.Fields() {
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				if field.IsExported() {
					walk(field.Type, strings.TrimLeft(strings.ReplaceAll(path+name+".", "..", "."), "."))
				}
			}
		}
	}
	walk(reflect.TypeFor[corev1.PodSpec](), "")
	assert.ElementsMatch(t, found, slices.Concat(places[ConfigMap], places[Secret]))
}

func TestRenameKeepsKindsApart(t *testing.T) {
	const text = `spec: {newField: 1, volumes: [{configMap: {name: a, optional: true}}, {secret: {secretName: a}}, {configMap: {name: b}}, {configMap: {name: b, optional: true}}]}`
	template := yamlOf(t, text)
	assert.Equal(t, Uses{{ConfigMap, "a"}: false, {Secret, "a"}: true, {ConfigMap, "b"}: true}, UsesOf(template))
	Rename(template, map[Ref]string{{Secret, "a"}: "copy"})
	assert.Equal(t, yamlOf(t, strings.Replace(text, "secretName: a", "secretName: copy", 1)), template)
}

func TestChoose(t *testing.T) {
	info, debug, hashed := settings("info"), settings("debug"), settings("debug").named("settings-m69g2mt2cc")
	const copied = "settings-03bbcf7996" // released names must not change, or jobs of two versions would disagree
	for name, c := range map[string]struct {
		manifest Object
		workload Workload
		cluster  []Object
		want     string
		// creates and ours say whether it has to be created, and may be deleted later.
		creates, ours  bool
		refusal, warns string
	}{
		"one that does not exist":  {manifest: debug, want: "settings", creates: true},
		"the same content":         {manifest: info, cluster: []Object{info}, want: "settings"},
		"other content":            {manifest: debug, cluster: []Object{info}, want: copied, creates: true, ours: true},
		"a copy that exists":       {manifest: debug, cluster: []Object{info, debug.copied()}, want: copied, ours: true},
		"kustomize's name":         {manifest: hashed, want: hashed.Name, creates: true, ours: true},
		"an original that goes":    {manifest: debug, cluster: []Object{debug.beingDeleted()}, want: copied, creates: true, ours: true},
		"one that pods do without": {manifest: debug, workload: Workload{Stable: Uses{debug.Ref: false}}, want: copied, creates: true, ours: true},
		"one that pods wait for":   {manifest: debug, workload: Workload{Stable: uses(debug)}, want: "settings", creates: true},
		"back to the original":     {manifest: info, workload: Workload{Stable: uses(debug.copied())}, cluster: []Object{info, debug.copied()}, want: "settings"},
		"the original has caught up": {manifest: debug, workload: Workload{Stable: uses(debug.copied())}, cluster: []Object{debug, debug.copied()},
			want: copied, ours: true},
		"it has caught up mid-release": {manifest: debug, workload: Workload{Stable: uses(info), New: uses(debug.copied())}, cluster: []Object{debug, debug.copied()},
			want: copied, ours: true},
		"one that a controller fills": {manifest: info.emptied(), cluster: []Object{info}, want: "settings", warns: "empty in the manifest"},
		"one that is emptied after a copy": {manifest: info.emptied(), workload: Workload{Stable: uses(debug.copied())}, cluster: []Object{info, debug.copied()},
			want: info.emptied().copied().Name, creates: true, ours: true},
		"the copy's name is taken": {manifest: debug, cluster: []Object{info, info.named(copied)}, refusal: "other content"},
		"a copy that goes":         {manifest: debug, cluster: []Object{info, debug.copied().beingDeleted()}, refusal: "being deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			choice := chooseAmong(c.manifest, c.workload, c.cluster...)
			if c.refusal != "" {
				assert.Equal(t, outcome.Refused, outcome.Of(choice.Check()))
				assert.ErrorContains(t, choice.Check(), c.refusal)
				return
			}
			require.NoError(t, choice.Check())
			assert.Equal(t, c.want, choice.Object.Name)
			assert.Equal(t, c.creates, choice.Live == nil)
			assert.Equal(t, c.ours, choice.Object.Annotations[copyOf] != "")
			assert.Equal(t, c.ours || c.creates, choice.Write(Claim{}) != nil, "an original is never written to")
			assert.Equal(t, c.warns != "", len(choice.Warnings()) > 0)
			assert.Contains(t, strings.Join(choice.Warnings(), ""), c.warns)
		})
	}
}

func TestASecretsCopyCannotBeNamedFromItsValue(t *testing.T) {
	pin := settings("1234").secret("")
	here, there := chooseAmong(pin, Workload{}, settings("0000").secret("uid-1")).Object, chooseAmong(pin, Workload{}, settings("0000").secret("uid-2")).Object
	assert.NotEqual(t, here.Name, there.Name)
	again := chooseAmong(pin, Workload{Stable: uses(here)}, settings("0000").secret("uid-2"), here)
	assert.Equal(t, here.Name, again.Object.Name, "the original is made again, and the same content is still no change")
}

func TestTargetsAgreeOnTheCopyOfAnOptionalSecret(t *testing.T) {
	secret := settings("1234").secret("")
	set, found := Set{Objects: []Object{secret}, Included: true, Optional: map[Ref]string{secret.Ref: "worker"}}, Found{secret.Ref: nil}
	web, _ := set.Choose(Workload{UID: "web"}, found)
	worker, _ := set.Choose(Workload{UID: "worker", Stable: Uses{secret.Ref: false}}, found)
	assert.True(t, web[0].Object.LooksCopied())
	assert.Equal(t, web[0].Object.Name, worker[0].Object.Name)
}

func TestHide(t *testing.T) {
	secrets := []Object{settings("p4ss").secret(""), settings("p4ssw0rd\nline 2").secret(""), settings("1").secret(""), settings("login")}
	assert.Equal(t, "login ***: *** and *** and *** at 11", Hide("login 1: p4ssw0rd and p4ss and line 2 at 11", secrets))
	assert.Equal(t, "{***}", Hide("{a!}", []Object{settings("{\na!\n}").secret("")}))
	assert.Equal(t, "***", Hide("middle", []Object{settings(strings.Repeat("line\n", 2*mostLines) + "middle\nend").secret("")}))
}

func TestALongNameLeavesRoomForItsHash(t *testing.T) {
	names := map[string]bool{}
	for _, end := range []string{"a-b", ".bb", "aaaaaaaaaaa1", "aaaaaaaaaaa2"} {
		original := settings("info").named(strings.Repeat("a", 241) + end)
		copied := original.copied()
		assert.Empty(t, validation.IsDNS1123Subdomain(copied.Name))
		assert.Equal(t, []Pair{{original.Ref, copied.Ref}}, Pairs(uses(original), uses(copied)))
		assert.Equal(t, []Ref{copied.Ref}, Workload{Stable: uses(copied)}.copiesOf(original.Ref))
		names[copied.Name] = true
	}
	assert.Len(t, names, 4)
}

func TestParse(t *testing.T) {
	secret, err := Parse(yamlOf(t, "{kind: Secret, metadata: {name: db}, data: {a: b2xk, b: \"/w\\r\\n==\", c: null}, stringData: {a: new}}"))
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"a": "new", "b": "\xff", "c": ""}, secret.Data)
	assert.Equal(t, "Opaque", secret.Type)
	again, err := Parse(secret.body())
	require.NoError(t, err)
	assert.True(t, secret.SameContent(again))

	for says, fields := range map[string]string{"not base64": "data: {a: hunter2}", "needs quotes": "stringData: {a: [hunter2]}", "not a map": "data: hunter2"} {
		_, err := Parse(yamlOf(t, "{kind: Secret, "+fields+"}"))
		require.ErrorContains(t, err, says)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestReasonShowsNoValue(t *testing.T) {
	secret := settings("p4ss\nw0rd").secret("")
	for complaint, shown := range map[string]string{
		`exceeded quota: few`: "exceeded quota: few",
		`admission webhook "a.example" denied the request: P4S is weak`: `"a.example" denied the request (the reason`,
		`Invalid value: "w0rd"`:                  "not shown",
		`Invalid value: ` + encode("p4ss\nw0rd"): "not shown",
	} {
		assert.Contains(t, secret.Reason(complaint), shown)
		assert.NotRegexp(t, "(?i)p4s|w0rd|cDRz", secret.Reason(complaint))
		assert.Equal(t, complaint, settings("w0rd").Reason(complaint))
	}
}

func TestAClaimIsMadeOnlyWhereNoneStands(t *testing.T) {
	made := Claim{Resource: "deployments.apps", Name: "web", Generation: 3, Release: "r1"}
	live := settings("debug").copied()
	maps.Copy(live.Annotations, map[string]string{made.key(): made.text()})
	for name, c := range map[string]struct {
		change func(*Claim)
		writes bool
	}{
		"the same again":       {func(*Claim) {}, false},
		"a later generation":   {func(c *Claim) { c.Generation++ }, true},
		"its release is open":  {func(c *Claim) { c.Generation, c.Open = 4, true }, false},
		"another release":      {func(c *Claim) { c.Release, c.Open = "r2", true }, true},
		"a template that runs": {func(c *Claim) { c.Release, c.InUse = "r2", uses(live) }, false},
		"another workload":     {func(c *Claim) { c.Name, c.InUse = "worker", uses(live) }, true},
	} {
		claim := made
		c.change(&claim)
		write := Choice{From: settings("").Ref, Object: live, Live: &live}.Write(claim)
		if assert.Equal(t, c.writes, write != nil, name); write != nil {
			body, _ := json.Marshal(write.Body)
			assert.NotContains(t, string(body), made.key(), "%s: it must not replace the other claim", name)
		}
	}
}
