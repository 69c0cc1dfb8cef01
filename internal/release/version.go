package release

import (
	"slices"
	"strings"

	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/plan"
	"github.com/org/batch-release-action/internal/record"
	"github.com/org/batch-release-action/internal/version"
	"github.com/org/batch-release-action/internal/workload"
)

// requested is the job's version on top of a template, with the API server's defaults. Only then can it be compared with a
// live template. The decision is Done once the dry run that adds the defaults has been made.
func (j job) requested(base workload.Template) (workload.Template, Decision) {
	asked, err := versionOf(j).Apply(base)
	switch {
	case err != nil:
		return nil, fail(err)
	case workload.Template(asked).Digest() != j.session.DryRun.Asked:
		return nil, Decision{Action: DryRun{Template: asked}}
	}
	return j.session.DryRun.Template, done()
}

// withTarget is the job with the release's new version set: the job's own, else what the user's tool has applied since init.
// The decision is Done once it is set.
func (j job) withTarget() (job, Decision) {
	if j.release.Target.Digest != "" {
		return j, done()
	}
	given := versionOf(j)
	asked, target := j.workload.Template(), j.workload.Template()
	if given.Given() {
		var err error
		if asked, err = given.Apply(asked); err != nil {
			return j, fail(err)
		}
	}
	found := j.preflight().Template(asked)
	if found.Refusal != nil {
		return j, fail(found.Refusal)
	}
	tried := done()
	if given.Given() {
		target, tried = j.requested(target)
	}
	if tried = withTrials(j, tried, asked); !is[Done](tried) {
		return j, tried
	}
	if d := checkClaim(j); !is[Done](d) {
		return j, d
	}
	if target.Digest() != j.release.Stable.Digest {
		if tried = checkAdmission(j); !is[Done](tried) {
			return j, tried
		}
	}
	release, stable := j.release, j.status.Stable.Template
	release.Target, release.Template = record.Revision{Digest: target.Digest()}, j.status.Current.Digest
	release.Images, release.StableAltered = pairImages(stable, asked), slices.ContainsFunc(j.session.Admission.findings, finding.altersStable)
	j.Observation = j.with(release)
	spec, _ := j.workload.Object.Object["spec"].(map[string]any)
	return j, tried.warning(found.Warnings...).warning(configWarnings(j, stable, target)...).noting(given.LeftAlone(spec)...)
}

// checkSameRequest refuses a job that would go on with another plan or version than its release has.
func (j job) checkSameRequest() Decision {
	own, command, given := j.table().own(), j.request.Command, j.request.Version
	if own == nil || command == Rollback || command == Abandon || own.Phase.Ended() && own.Phase != record.Completed {
		return done()
	}
	if !own.Phase.Ended() && j.request.Plan != nil {
		if lines := plan.Difference(j.release.Plan, j.request.Plan); len(lines) > 0 {
			return fail(outcome.Refusef("the plan has changed since release %s of %s started: %s; give the first plan, or roll back and start again",
				own.ID, j.ref(), strings.Join(lines, "; ")))
		}
	}
	if !given.Given() || own.Target.Digest == "" || command == Init {
		return done()
	}

	same := hasImages(own.Images, given.Images) && (!given.Restart || isRestart(j, own))
	var detail string
	// A job without an id joins a release only as the command that started it, so its images must be all that the release changes.
	unnamed := j.request.Release == "" && !j.session.wrote && !given.Restart && j.status.Stable.Template != nil
	if given.Template != nil || !own.Phase.Ended() && (j.status.New.Template == nil || unnamed) {
		base := j.status.New.Template // a parked workload may have the stable one
		if unnamed && given.Template == nil {
			base = j.status.Stable.Template
		}
		if base == nil {
			base = j.workload.Template()
		}
		template, d := j.requested(base)
		if !is[Done](d) {
			return d
		}
		same, detail = template.Digest() == own.Target.Digest, configDifference(j, base, template)
	}
	if !same {
		return fail(outcome.Refusef("release %s of %s is of another version (%s) than this job was given; give that one or none, or start a new release%s",
			own.ID, j.ref(), newImages(own.Images), detail))
	}
	return done()
}

func hasImages(recorded []record.Image, given []version.Image) bool {
	for _, wanted := range given {
		if !slices.ContainsFunc(recorded, func(image record.Image) bool {
			return image.New == wanted.Ref && (wanted.Container == "" || wanted.Container == image.Container)
		}) {
			return false
		}
	}
	return true
}

// pairImages lists each container's stable and new image. Pass the new template from before the dry run: an admission
// webhook may rewrite an image, and later jobs repeat it as the user wrote it.
func pairImages(stable, target workload.Template) []record.Image {
	var images []record.Image
	for _, image := range version.ImagesOf(stable) {
		images = append(images, record.Image{Container: image.Container, Stable: image.Ref})
	}
	for _, image := range version.ImagesOf(target) {
		i := slices.IndexFunc(images, func(known record.Image) bool { return known.Container == image.Container })
		if i < 0 {
			i, images = len(images), append(images, record.Image{Container: image.Container})
		}
		images[i].New = image.Ref
	}
	return images
}

func newImages(images []record.Image) string {
	var refs []string
	for _, image := range images {
		if image.New != "" {
			refs = append(refs, image.New)
		}
	}
	return strings.Join(refs, ", ")
}
