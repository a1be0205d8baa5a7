apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trainingjobs.reference.example.com
spec:
  group: reference.example.com
  scope: Namespaced
  names: {kind: TrainingJob, plural: trainingjobs, singular: trainingjob}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Active, type: integer, jsonPath: .status.active}
        - {name: Succeeded, type: integer, jsonPath: .status.succeeded}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Worker pods that find each other through a headless Service.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                # It names the Service, and begins each worker's host name.
                name: {type: string, maxLength: 52, pattern: "^[a-z][-a-z0-9]*$"}
            spec:
              type: object
              required: [workers, template]
              properties:
                workers:
                  type: integer
                  minimum: 1
                  maximum: 1000
                  x-kubernetes-validations:
                    - {rule: self == oldSelf, message: workers cannot be changed}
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
                active: {type: integer}
                succeeded: {type: integer}
                failed: {type: integer}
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
