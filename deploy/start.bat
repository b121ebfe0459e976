@echo off
rem Double-click to start qunyou. The window stays open if it fails.
rem ASCII only: cmd reads this file in the system's code page.
setlocal
cd /d "%~dp0.."
title qunyou
set PYTHONUTF8=1

rem Trying each name also skips the Microsoft Store's placeholder for python.
set LAUNCHER=py -3
%LAUNCHER% -c "import sys" >nul 2>nul && goto run
set LAUNCHER=python
%LAUNCHER% -c "import sys" >nul 2>nul && goto run
chcp 65001 >nul
type deploy\no-python.txt
goto failed

:run
%LAUNCHER% run.py %* && exit /b 0

:failed
echo.
pause
exit /b 1
