"""`make defects`: proof that the scenarios can fail, each on the expectation that is meant for its defect."""
