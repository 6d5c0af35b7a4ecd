"""The part of the SDK that runs only in a component, where the generated bindings are."""
