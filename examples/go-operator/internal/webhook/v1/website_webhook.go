// Package v1 holds the admission webhooks for Websites.
package v1

import (
	"context"
	"errors"
	"strings"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	webv1 "example.com/website/api/v1"
)

// +kubebuilder:webhook:path=/mutate-web-example-com-v1-website,mutating=true,failurePolicy=fail,sideEffects=None,groups=web.example.com,resources=websites,verbs=create;update,versions=v1,name=mwebsite.example.com,admissionReviewVersions=v1
// +kubebuilder:webhook:path=/validate-web-example-com-v1-website,mutating=false,failurePolicy=fail,sideEffects=None,groups=web.example.com,resources=websites,verbs=create;update,versions=v1,name=vwebsite.example.com,admissionReviewVersions=v1

// SetupWebsiteWebhookWithManager also serves /convert, because the scheme has two versions of the kind.
func SetupWebsiteWebhookWithManager(manager ctrl.Manager) error {
	return ctrl.NewWebhookManagedBy(manager, &webv1.Website{}).WithDefaulter(rules{}).WithValidator(rules{}).Complete()
}

type rules struct{}

func (rules) Default(_ context.Context, site *webv1.Website) error {
	if site.Spec.Replicas == nil {
		site.Spec.Replicas = new(int32(2))
	}
	return nil
}

func (rules) ValidateCreate(_ context.Context, site *webv1.Website) (admission.Warnings, error) {
	if strings.HasSuffix(site.Spec.Image, ":latest") {
		return nil, errors.New("the image must be pinned to a version")
	}
	return nil, nil
}

func (r rules) ValidateUpdate(ctx context.Context, _, site *webv1.Website) (admission.Warnings, error) {
	return r.ValidateCreate(ctx, site)
}

func (rules) ValidateDelete(context.Context, *webv1.Website) (admission.Warnings, error) {
	return nil, nil
}
