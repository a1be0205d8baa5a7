apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rollouts.reference.example.com
spec:
  group: reference.example.com
  scope: Namespaced
  names: {kind: Rollout, plural: rollouts, singular: rollout}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Available, type: integer, jsonPath: .status.availableReplicas}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Keeps a template's pods running through ReplicaSets, with a deadline for making progress.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                # Children carry the name in a label.
                name: {type: string, maxLength: 63}
            spec:
              type: object
              required: [template]
              properties:
                replicas: {type: integer, minimum: 0, maximum: 1000, default: 1}
                progressDeadlineSeconds:
                  description: The rollout is Degraded after this long without a new template or a rise in available pods.
                  type: integer
                  minimum: 1
                  default: 600
                progressDeadlineAbort:
                  description: An update that times out is removed, which leaves the stable revision.
                  type: boolean
                  default: false
                restartAt:
                  description: From this time on, pods older than it are evicted one by one.
                  type: string
                  format: date-time
                template:
                  description: The one container that each pod runs, and the pod's labels.
                  type: object
                  required: [image]
                  properties:
                    image: {type: string, minLength: 1}
                    command: {type: array, items: {type: string}}
                    labels: {type: object, additionalProperties: {type: string}}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                phase: {type: string, enum: [Progressing, Healthy, Degraded]}
                revision: {type: string, description: The hash of the template.}
                stableRevision: {type: string, description: The last revision that was Healthy.}
                availableReplicas: {type: integer, description: Ready pods of the template's revision.}
                aborted: {type: boolean, description: Lasts until the template changes.}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      lastUpdateTime: {type: string, format: date-time}
