apiVersion: kuttl.dev/v1beta1
kind: TestStep
apply:
  - ../../../config/samples/web_v1_website.yaml
