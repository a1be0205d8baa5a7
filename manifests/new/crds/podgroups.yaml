apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.reference.example.com
spec:
  group: reference.example.com
  scope: Namespaced
  names: {kind: PodGroup, plural: podgroups, singular: podgroup}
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
          description: A BatchJob's request for room. A scheduler admits it by setting its phase.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [minMember]
              properties:
                minMember: {type: integer, minimum: 1}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                phase: {type: string, enum: [Pending, Admitted]}
