apiVersion: kuttl.dev/v1beta1
kind: TestSuite
testDirs: [test/kuttl]
startKIND: true  # the harness overrides this
timeout: 20
