"""Works out, from a project's files alone, how its controller is installed, built and run.

`survey.survey(folder)` is the way in. None of the project's code runs during a survey. There is no standard layout,
so each module weighs evidence, and what can't be worked out is reported as a problem, never guessed into a pass.
"""
