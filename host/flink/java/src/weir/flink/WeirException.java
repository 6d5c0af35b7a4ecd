package weir.flink;

import org.apache.flink.runtime.throwable.ThrowableAnnotation;
import org.apache.flink.runtime.throwable.ThrowableType;

/** A failure within weir or an operator, with the message that {@code weir run} would give. */
public class WeirException extends RuntimeException {
    private static final long serialVersionUID = 1;

    WeirException(String message) {
        super(message);
    }

    /** A failure that would recur, such as a bad record. Flink fails the job and does not restart it. */
    @ThrowableAnnotation(ThrowableType.NonRecoverableError)
    public static final class Permanent extends WeirException {
        private static final long serialVersionUID = 1;

        Permanent(String message) {
            super(message);
        }
    }
}
