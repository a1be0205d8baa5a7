image: greeter:dev
salutation: Hello
