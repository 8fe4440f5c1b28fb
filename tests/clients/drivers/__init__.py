"""kcat, franz-go and the Java client behind one Python interface."""
