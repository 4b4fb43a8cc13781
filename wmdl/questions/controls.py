"""Whether the external controls can stand in for the target's own."""

from wmdl.inference import Effect
from wmdl.inference.controls import check_controls
from wmdl.questions.base import Fitted


class ControlQuestions(Fitted):
    """The check of the controls that `controls_from` names."""

    def check_controls(self, *, level: float = 0.95) -> Effect:
        """Estimate how far the external controls' outcomes lie above those of the target's own.

        They are compared at equal covariates. A difference biases the average effect the other
        way, by its size times the external share of the controls' weight.

        Parameters
        ----------
        level : float, default=0.95

        Returns
        -------
        Effect
            With `estimate`, `std_error`, `ci_lower`, `ci_upper` and `p_value`.

        Raises
        ------
        NotEstimableError
            If the target has fewer than two controls of its own, or no external ones.
        """
        return check_controls(self._fitted(), level)
