apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: batchjobs.reference.example.com
spec:
  group: reference.example.com
  scope: Namespaced
  names: {kind: BatchJob, plural: batchjobs, singular: batchjob}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Pods that start together, once their PodGroup is admitted. A deleted pod is made again.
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
              required: [replicas, template]
              properties:
                replicas:
                  type: integer
                  minimum: 1
                  maximum: 1000
                  x-kubernetes-validations:
                    - {rule: self == oldSelf, message: replicas cannot be changed}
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
                phase: {type: string, enum: [Pending, Running, Completed, Failed]}
                pending: {type: integer}
                running: {type: integer}
                succeeded: {type: integer}
                failed: {type: integer}
