port: 9443
failurePolicy: Fail
greeting: hello
serviceSelects: doorman
