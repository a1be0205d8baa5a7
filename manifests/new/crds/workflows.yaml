apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workflows.reference.example.com
spec:
  group: reference.example.com
  scope: Namespaced
  names: {kind: Workflow, plural: workflows, singular: workflow}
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
          description: Steps that run in order, as pods.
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
              required: [steps]
              properties:
                daemonFailurePolicy:
                  description: Whether the workflow fails when a daemon that had been Ready exits nonzero by itself.
                  type: string
                  enum: [Fail, Ignore]
                  default: Fail
                steps:
                  type: array
                  minItems: 1
                  maxItems: 100
                  x-kubernetes-validations:
                    # With `==`, older servers such as 1.29 take the cost for unbounded, and refuse the CRD.
                    - rule: self.map(step, step.name) in [oldSelf.map(step, step.name)]
                      message: steps cannot be added, removed or moved
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name, template]
                    properties:
                      name: {type: string, maxLength: 63, pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}
                      daemon:
                        description: Later steps start once this one is Ready, and it is stopped when the workflow ends.
                        type: boolean
                        default: false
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
                phase: {type: string, enum: [Running, Stopping, Succeeded, Failed]}
                message: {type: string}
                steps:
                  description: The steps that have come up so far, by name.
                  type: object
                  additionalProperties:
                    type: object
                    required: [phase]
                    properties:
                      phase: {type: string, enum: [Pending, Running, Succeeded, Failed]}
                      message: {type: string}
                      ready: {type: boolean, description: The daemon has been Ready.}
                      stopRequested: {type: boolean, description: Written before the controller stops the pod.}
                      ignored: {type: boolean, description: The policy lets the workflow go on despite this failure.}
