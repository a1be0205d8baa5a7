package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	webv1 "example.com/website/api/v1"
)

type WebsiteSpec struct {
	Image string `json:"image"`
	Size  *int32 `json:"size,omitempty"`
}

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status

// Website is the older form, in which replicas was called size.
type Website struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   WebsiteSpec         `json:"spec"`
	Status webv1.WebsiteStatus `json:"status,omitempty"`
}

func (old *Website) ConvertTo(hub conversion.Hub) error {
	site := hub.(*webv1.Website)
	site.ObjectMeta, site.Status = old.ObjectMeta, old.Status
	site.Spec = webv1.WebsiteSpec{Image: old.Spec.Image, Replicas: old.Spec.Size}
	return nil
}

func (old *Website) ConvertFrom(hub conversion.Hub) error {
	site := hub.(*webv1.Website)
	old.ObjectMeta, old.Status = site.ObjectMeta, site.Status
	old.Spec = WebsiteSpec{Image: site.Spec.Image, Size: site.Spec.Replicas}
	return nil
}

// +kubebuilder:object:root=true

type WebsiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Website `json:"items"`
}
