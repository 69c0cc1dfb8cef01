package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/org/batch-release-action/internal/change"
	"github.com/org/batch-release-action/internal/cluster"
	"github.com/org/batch-release-action/internal/config"
	"github.com/org/batch-release-action/internal/diff"
	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/release"
	"github.com/org/batch-release-action/internal/wait"
)

// configRequests is how many requests for configuration are on their way at once.
const configRequests = 8

// configuration is what a job knows of ConfigMaps and Secrets. They are read once and not watched, because a copy cannot change.
type configuration struct {
	// found is nil before the first observation.
	found   config.Found
	choices []config.Choice
	// copied are the kinds of which the workload had copies at that observation.
	copied []config.Kind
	// wrote means that the job has created or claimed an object, and safe that its open release keeps them all.
	wrote, safe bool
	// lostRace means that it has done so for a release that could not start.
	lostRace bool
}

// chooseConfig settles, once, under which names the job's template refers to the manifest's objects.
func chooseConfig(ctx context.Context, r *runner, o release.Observation) error {
	if r.config.found != nil {
		return nil
	}
	r.config.found, r.config.copied = config.Found{}, release.CopiedKinds(o)
	set := r.request.Version.Config
	if len(set.Objects) == 0 {
		return nil
	}
	w := release.ConfigOf(r.request, o, r.session)
	if !set.Included {
		warnOfConfig(ctx, r, w)
		return nil
	}
	choices, toRead := set.Choose(w, r.config.found)
	for ; len(toRead) > 0; choices, toRead = set.Choose(w, r.config.found) {
		if err := readConfig(ctx, r, toRead, false); err != nil {
			return err
		}
	}
	r.config.choices, r.request.Version.ConfigNames = choices, config.Names(choices)
	r.session.ConfigWaits = slices.ContainsFunc(choices, config.Choice.Stays)
	for _, choice := range choices {
		if err := choice.Check(); err != nil {
			return err
		}
		r.tell(release.Decision{Warnings: choice.Warnings()})
	}
	return nil
}

func warnOfConfig(ctx context.Context, r *runner, w config.Workload) {
	if !r.request.Starts() {
		return
	}
	given := r.request.Version
	var refs []config.Ref
	for _, o := range given.Config.Objects {
		refs = append(refs, o.Ref)
	}
	_ = readConfig(ctx, r, refs, true) // the warning says so where it matters
	for _, warning := range given.Config.LeftOut(w.Stable, config.UsesOf(given.Template), r.config.found) {
		r.console.Warn(warning)
	}
}

// readConfig adds to found. A job can do without optional objects, so it does not wait long for them.
func readConfig(ctx context.Context, r *runner, refs []config.Ref, optional bool) error {
	retry := r.retries.Do
	if optional {
		retry = r.retries.DoUnlessForbidden
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, reviewLimit)
		defer cancel()
	}
	var mu sync.Mutex
	return sideBySide(len(refs), func(i int) error {
		return retry(ctx, func() error {
			object, err := getConfig(ctx, r.cluster, refs[i])
			if err != nil {
				return fmt.Errorf("cannot read %s: %w", refs[i], err)
			}
			mu.Lock()
			defer mu.Unlock()
			r.config.found[refs[i]] = object
			return nil
		})
	})
}

// getConfig gives nil for an object that does not exist.
func getConfig(ctx context.Context, c *cluster.Cluster, ref config.Ref) (*config.Object, error) {
	answer, err := c.Dynamic.Resource(ref.Kind.Resource()).Namespace(c.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return parsedConfig(answer), nil
}

func parsedConfig(answer *unstructured.Unstructured) *config.Object {
	object, _ := config.Parse(answer.Object) // the API server has validated it
	return &object
}

func sideBySide(count int, work func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(configRequests)
	for i := range count {
		group.Go(func() error {
			defer utilruntime.HandleCrash()
			return work(i)
		})
	}
	return group.Wait()
}

// tryConfig sends the writes of provideConfig as dry runs.
func tryConfig(ctx context.Context, r *runner, claim config.Claim) error {
	return sideBySide(len(r.config.choices), func(i int) error {
		choice := r.config.choices[i]
		write := choice.Write(claim)
		if write == nil {
			return nil
		}
		var answer release.Answer
		err := r.retries.Do(ctx, func() (err error) {
			answer, err = r.try(hidingWarnings(ctx, choice.Object.Ref), release.Trial{Change: *write})
			return err
		})
		if createdMeanwhile(ctx, r, &choice, err) {
			return choice.Check()
		}
		switch reason := choice.Object.Reason(answer.Denial); {
		case apierrors.IsInvalid(err) && !byAdmission.MatchString(err.Error()):
			return outcome.Faults{{Path: "manifest", Problem: fmt.Sprintf("the API server rejects %s: %s", choice.From, reason), Remedy: "correct it"}}
		case answer.Denial != "":
			return outcome.Refusef("a release of %s has to %s, and a dry run of that is denied: %s; %s", r.request.Workload, write.Says, reason, release.RemedyExempt)
		case err != nil:
			return fmt.Errorf("cannot try beforehand to %s: %w", write.Says, withoutSecret(choice.Object, err))
		case answer.Unsupported != "":
			r.console.Warn(fmt.Sprintf("a write to %s could not be tried beforehand: %s", choice.Object.Ref, choice.Object.Reason(answer.Unsupported)))
		case answer.Object != nil:
			if choice.Live = parsedConfig(answer.Object); choice.Check() != nil {
				return outcome.Refusef("a release of %s has to %s, and in a dry run of that admission changes its content; %s", r.request.Workload, write.Says, release.RemedyExempt)
			}
		}
		return nil
	})
}

// provideConfig comes before each write that follows the dry run of the job's template. So no template, and no record,
// ever names an object that does not exist yet. What cannot be taken back waits until every target has been claimed.
func provideConfig(ctx context.Context, r *runner, o release.Observation, claiming bool) error {
	c := &r.config
	if len(c.choices) == 0 || c.safe || r.session.DryRun.Template == nil {
		return nil
	}
	claim := release.ConfigClaim(o, r.session)
	for i := range c.choices {
		for choice := &c.choices[i]; choice.Write(claim) != nil && (!claiming || !choice.Stays()); {
			var says string
			c.wrote = true
			if err := r.retries.Do(ctx, func() (err error) {
				says = choice.Write(claim).Says
				return writeConfig(hidingWarnings(forWrite(ctx, r), choice.Object.Ref), r, choice, claim)
			}); err != nil {
				return fmt.Errorf("cannot %s: %w", says, withoutSecret(choice.Object, err))
			}
			if err := choice.Check(); err != nil {
				return err
			}
		}
	}
	c.safe = claim.Open
	return nil
}

// writeConfig makes one write, and notes in the choice what the cluster has after it. Another job may have been first.
func writeConfig(ctx context.Context, r *runner, choice *config.Choice, claim config.Claim) (err error) {
	var answer *unstructured.Unstructured
	write := choice.Write(claim)
	if client := r.client(write.Resource); write.Verb == change.Create {
		answer, err = client.Create(ctx, &unstructured.Unstructured{Object: write.Body}, metav1.CreateOptions{FieldManager: change.Manager})
	} else {
		patchType, body := encodePatch(*write)
		answer, err = client.Patch(ctx, write.Name, patchType, body, metav1.PatchOptions{FieldManager: change.Manager})
	}
	switch {
	case apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err) && write.Verb == change.Patch:
		choice.Live, err = getConfig(ctx, r.cluster, choice.Object.Ref)
		return err
	case createdMeanwhile(ctx, r, choice, err):
		return nil
	case err != nil:
		return err
	}
	if choice.Live = parsedConfig(answer); write.Verb == change.Create {
		r.console.Info(write.Says)
	} else if choice.Write(claim) != nil {
		return wait.Permanent(errUndone)
	}
	return nil
}

// createdMeanwhile looks again after a denied creation: a quota answers before the API server sees that the object exists.
func createdMeanwhile(ctx context.Context, r *runner, choice *config.Choice, err error) bool {
	if choice.Live != nil || !apierrors.IsForbidden(err) {
		return false
	}
	choice.Live, _ = getConfig(ctx, r.cluster, choice.Object.Ref) // the denial stands if this fails
	return choice.Live != nil
}

// configChanges compares the two versions' objects, as far as the job may read them. Without include-config it reads only
// our copies and what they replace, and so no Secret unless a release has included one.
func configChanges(ctx context.Context, r *runner) (lines []string) {
	if r.observation == nil {
		return nil
	}
	w, found := release.ConfigOf(r.request, *r.observation, r.session), r.config.found
	chosen := config.Found{}
	for _, choice := range r.config.choices {
		chosen[choice.Object.Ref] = &choice.Object
	}
	pairs := slices.DeleteFunc(config.Pairs(w.Stable, w.New), func(pair config.Pair) bool {
		return chosen[pair.After] == nil && !pair.After.LooksCopied() && !pair.Before.LooksCopied()
	})
	maps.Copy(found, chosen)
	var toRead []config.Ref
	for _, pair := range pairs {
		toRead = append(toRead, found.Lacks(pair.Before, pair.After)...)
	}
	_ = readConfig(ctx, r, toRead, true) // the template's own change still names the object
	for _, pair := range pairs {
		var before config.Object
		if found[pair.Before] != nil {
			before = *found[pair.Before]
		}
		if after := found[pair.After]; after != nil && len(found.Lacks(pair.Before)) == 0 {
			lines = append(lines, diff.Config(before, *after)...)
		}
	}
	return lines
}
