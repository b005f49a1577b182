! Numerical routines with the habits of legacy code: they print, prompt and STOP.
module kernels
  use iso_c_binding, only: c_double, c_int
  implicit none
contains

  ! Solves Kepler's equation by Newton's method, and prints a table.
  real(c_double) function kepler(mean_anomaly, eccentricity) bind(c)
    real(c_double), value :: mean_anomaly, eccentricity
    real(c_double) :: step
    integer :: iteration
    if (eccentricity < 0 .or. eccentricity >= 1) stop 'KEPLER: ORBIT IS NOT ELLIPTIC'
    kepler = mean_anomaly + sign(0.85d0 * eccentricity, sin(mean_anomaly))
    write (*, '(a)') ' ITER           ANOMALY        STEP'
    do iteration = 1, 50
      step = (kepler - eccentricity * sin(kepler) - mean_anomaly) / (1 - eccentricity * cos(kepler))
      kepler = kepler - step
      write (*, '(i5, f18.12, d12.3)') iteration, kepler, step
      if (abs(step) < 1d-13) exit
    end do
  end function

  ! Integrates 4 / (1 + x**2) over [0, 1], and prints dots with no newline.
  real(c_double) function integrate_pi(intervals) bind(c)
    integer(c_int), value :: intervals
    integer :: i
    integrate_pi = 0
    do i = 1, intervals
      integrate_pi = integrate_pi + 4 / (1 + ((i - 0.5d0) / intervals)**2) / intervals
      if (mod(i, max(1, intervals / 20)) == 0) write (*, '(a)', advance='no') '.'
    end do
    flush (6)
  end function

  ! Asks for a tolerance, and takes the default at end of file.
  real(c_double) function ask_tolerance() bind(c)
    integer :: status
    write (*, '(a)') ' ENTER TOLERANCE:'
    read (*, *, iostat=status) ask_tolerance
    if (is_iostat_end(status)) then
      ask_tolerance = 1d-6
    else if (status /= 0) then
      ask_tolerance = -1
    end if
  end function

end module
