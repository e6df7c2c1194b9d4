"""What users call. It only builds plans and hands them to the runtime."""
